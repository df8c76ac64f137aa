//! Builds one C or C++ file, by running `wasq cc` in the sandbox.
//!
//! The last build of each file is kept. Its key holds the preprocessor's output, which is all that
//! the compiler sees of every header, so a hit is exact with no list of dependencies.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use wasq_task::{ContentHash, Environment, Profile, Verdict};
use wasq_toolchain::{FOLDER_VARIABLE, Language, Request, Store, Toolchain};

use super::{BuildError, Builder, Call, KEPT, at, collect, read_capped};

/// Assembler directives that read files behind the preprocessor's back.
const HIDDEN_INPUTS: [&str; 2] = [".incbin", ".include"];

struct Build<'a> {
    source: &'a Path,
    language: Language,
    flags: &'static [&'static str],
    store: Store,
    builds: &'a Path,
}

struct Built {
    warnings: Vec<u8>,
    module: Vec<u8>,
}

pub(super) fn build(
    builder: &mut Builder,
    source: &Path,
    language: Language,
    builds: &Path,
) -> Result<Vec<u8>, BuildError> {
    let text = fs::read(source).map_err(at(source))?;
    let toolchain = Toolchain { store: Store::personal(), observer: builder.observer };
    toolchain.prepare(&[])?;
    builder.readable.extend(toolchain.store.folder().canonicalize());
    builder.readable.push(builder.host.executable.clone());

    // The file alone gives a first guess at the flags, and its headers may change that.
    let written = String::from_utf8_lossy(&text);
    let store = toolchain.store.clone();
    let mut build = Build { source, language, flags: flags_for(&written), store, builds };
    let mut expanded = build.expand(builder)?;
    let own = own_lines(&String::from_utf8_lossy(expanded.as_deref().unwrap_or_default()));
    let flags = flags_for(&format!("{written}\n{own}"));
    if flags != build.flags {
        build.flags = flags;
        expanded = build.expand(builder)?;
    }
    let request = Request::parse(language, &Vec::from_iter(flags.iter().map(Into::into)))?;
    toolchain.prepare(&request.libraries())?;

    let entry = builds.join(format!("{}.built", ContentHash::of(source.as_os_str().as_bytes())));
    let key = build.key(builder, &text, expanded.as_deref())?;
    if let Some(kept) = key.and_then(|key| Built::read(&entry, key)) {
        builder.observer.say(&String::from_utf8_lossy(&kept.warnings));
        return Ok(kept.module);
    }
    KEPT.apply(builds);
    let mut messages = tempfile::tempfile_in(builds).map_err(at(builds))?;
    let module = build.run(builder, &[], Some(messages.as_fd()));
    let warnings = messages.rewind().and_then(|()| read_capped(messages)).map_err(at(builds))?;
    builder.observer.say(&String::from_utf8_lossy(&warnings));
    let built = Built { warnings, module: module? };
    // A file that was edited meanwhile must not be kept under its old key.
    if let Some(key) = key.filter(|_| fs::read(source).is_ok_and(|now| now == text))
        && build.expand(builder)? == expanded
    {
        // Failing to keep it only costs time.
        let _ = built.write(&entry, key, builds);
    }
    Ok(built.module)
}

impl Build<'_> {
    /// Gives what the command wrote to its output file.
    fn run(
        &self,
        builder: &mut Builder,
        flags: &[&str],
        messages: Option<BorrowedFd>,
    ) -> Result<Vec<u8>, BuildError> {
        let folder = tempfile::tempdir_in(self.builds).map_err(at(self.builds))?;
        let output = folder.path().join("program.wasm");
        // A site may have made the native compiler the default.
        let command = [if self.language == Language::C { "cc" } else { "c++" }, "--wasm"];
        let words = command.iter().chain(self.flags).chain(flags);
        let mut arguments: Vec<&OsStr> = words.map(OsStr::new).collect();
        arguments.extend([self.source.as_os_str(), "-o".as_ref(), output.as_os_str()]);
        let store = self.store.folder();
        let store = store.canonicalize().unwrap_or_else(|_| store.to_owned());
        let call = Call {
            tool: &builder.host.executable,
            arguments: &arguments,
            env: Environment::from_iter([(FOLDER_VARIABLE.into(), store.into())]),
            profile: Profile::Strict,
            work_dir: Path::new("/"),
            output: Some(folder.path()),
        };
        builder.call_with(call, messages).map_err(|error| match error {
            BuildError::Failed { outcome, .. } => {
                BuildError::Failed { tool: "the compiler".into(), outcome }
            }
            other => other,
        })?;
        collect(&output)
    }

    /// The preprocessor's output, unless it fails. The real build will then say why.
    fn expand(&self, builder: &mut Builder) -> Result<Option<Vec<u8>>, BuildError> {
        match self.run(builder, &["-E"], None) {
            Err(BuildError::Failed { outcome, .. }) if outcome.verdict == Verdict::Failed => {
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// `None` if the build cannot be told by a key.
    fn key(
        &self,
        builder: &Builder,
        text: &[u8],
        expanded: Option<&[u8]>,
    ) -> Result<Option<ContentHash>, BuildError> {
        let Some(expanded) = expanded else { return Ok(None) };
        let readable = String::from_utf8_lossy(expanded);
        if HIDDEN_INPUTS.iter().any(|directive| readable.contains(directive)) {
            return Ok(None);
        }
        // The executable fixes the compiler, its flags and the libraries.
        let wasq = &builder.host.executable;
        let wasq = wasq.metadata().map_err(at(wasq))?;
        let wasq = (wasq.dev(), wasq.ino(), wasq.len(), wasq.mtime(), wasq.mtime_nsec());
        let inputs = (wasq, self.flags, ContentHash::of(text), ContentHash::of(expanded));
        Ok(Some(ContentHash::of(format!("{inputs:?}").as_bytes())))
    }
}

/// On disk: the key, a hash of the rest, the warnings' length, the warnings and the module.
impl Built {
    fn read(entry: &Path, key: ContentHash) -> Option<Self> {
        let bytes = fs::read(entry).ok()?;
        let (check, rest) = bytes.strip_prefix(key.as_bytes())?.split_first_chunk()?;
        let (length, content) = rest.split_first_chunk()?;
        let (warnings, module) = content.split_at_checked(usize::from_le_bytes(*length))?;
        (ContentHash::of(rest).as_bytes() == check)
            .then(|| Self { warnings: warnings.to_vec(), module: module.to_vec() })
    }

    fn write(&self, entry: &Path, key: ContentHash, builds: &Path) -> io::Result<File> {
        let rest = [&self.warnings.len().to_le_bytes()[..], &self.warnings, &self.module].concat();
        let mut draft = tempfile::NamedTempFile::new_in(builds)?;
        draft
            .write_all(&[key.as_bytes(), ContentHash::of(&rest).as_bytes(), &rest[..]].concat())?;
        Ok(draft.persist(entry)?)
    }
}

/// Threaded programs are left unoptimised, as by a plain `gcc`: course exercises spin on plain
/// variables and show races, and the optimiser undoes both.
fn flags_for(code: &str) -> &'static [&'static str] {
    let words = code.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.');
    // Macros can make a great many, so they are not collected.
    let words = words.filter(|word| !word.is_empty());
    let has_pair = |pairs: &[[&str; 2]]| {
        words.clone().zip(words.clone().skip(1)).any(|(one, next)| pairs.contains(&[one, next]))
    };
    if has_pair(&[["pragma", "omp"], ["include", "omp.h"]]) {
        &["-fopenmp"]
    } else if words.clone().any(|word| word == "pthread_create")
        || has_pair(&[["include", "thread"], ["std", "thread"]])
    {
        &[]
    } else {
        &["-O2", "-fno-strict-aliasing"]
    }
}

/// The preprocessor's output without the toolchain's headers, whose line markers have the flag 3.
fn own_lines(expanded: &str) -> String {
    let mut is_own = true;
    let own = expanded.split_inclusive('\n').filter(|line| {
        if let Some((_, flags)) = line.strip_prefix("# ").and_then(|marker| marker.rsplit_once('"'))
        {
            is_own = !flags.contains('3');
        }
        is_own
    });
    own.collect()
}
