//! A cached native task's files: what it is given, and which of its changes are taken back.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use wasq_bundle::{Applier, BundleError, Change, Hashes, Limits, Manifest, Scanner, Stage, Tree};
use wasq_cache::{Entry, Terms};
use wasq_task::record::Record;
use wasq_task::{ContentHash, Grant, Program};

use super::Key;
use crate::TaskError;
use crate::brief::Brief;
use crate::setting::Setting;

/// Inputs are hashed and copied before the walltime starts, so nothing else bounds them.
const MOST_INPUTS: Limits = Limits { bytes: 16 << 30, entries: Record::MAX_NAMES };
/// The disk limit has bounded the bytes already, but for holes in files.
const MOST_CHANGES: Limits = Limits { bytes: 1 << 40, entries: 10 * Record::MAX_NAMES };

type Done<T> = Result<Result<T, BundleError>, TaskError>;

impl Setting {
    /// What the task is looked up by, if it is reproducible or cached.
    pub(crate) fn key(&self, brief: &Brief) -> Result<Option<Key>, TaskError> {
        let launch = &self.job.launch;
        if let Program::Wasm(module) = launch.program {
            let terms = self.terms(module, brief);
            return Ok(terms.map(|terms| Key { terms, inputs: Manifest::default() }));
        }
        if !launch.uses_cache() {
            return Ok(None);
        }
        let (inputs, binary) = self.scan(brief)?.map_err(TaskError::Inputs)?;
        let terms = Terms {
            module: launch.program.content().or(binary).unwrap_or(ContentHash::of(&[])),
            command: [launch.command.as_slice(), &brief.arguments].concat(),
            env: self.environment(&brief.env),
            folders: self.folder_terms(brief),
            ranks: launch.ranks,
            seed: 0,
            limits: self.job.limits,
            engine: wasq_wasm::VERSION.into(),
            architecture: Some(std::env::consts::ARCH.into()),
            inputs: Some(inputs.digest()),
            umask: Some(launch.umask),
        };
        Ok(Some(Key { terms, inputs }))
    }

    /// Hashes the inputs and the program. Also gives the hash of the program's file.
    fn scan(&self, brief: &Brief) -> Done<(Manifest, Option<ContentHash>)> {
        let (launch, tree) = (&self.job.launch, self.tree()?);
        let program = launch.path.as_path();
        let state = self.open_roots()?.1;
        // These differ at every run, and so would make each one a miss.
        let skip = |path: &Path| {
            state.iter().chain(&self.host.report).any(|hidden| path == hidden)
                || brief.outputs.iter().any(|output| path == output.as_path())
                || path.file_name().is_some_and(is_default_output)
        };
        let scanner = Scanner {
            limits: MOST_INPUTS,
            honours_ignore_files: true,
            skip: &skip,
            // Nothing is remembered: a write through a mapping need not change a file's times.
            hashes: &Hashes::default(),
            threads: self.hashing_threads(),
        };
        let hash_in = |manifest: &Manifest| {
            let entry = manifest.entries.iter().find(|entry| entry.path == launch.path)?;
            entry.kind.file().map(|file| file.hash)
        };
        let (is_binary, is_the_nodes) =
            (launch.program == Program::Binary, self.stage_lacks(program));
        Ok(self.identity.act(|| {
            let mut roots: Vec<PathBuf> =
                launch.inputs.iter().map(|input| input.as_path().into()).collect();
            // A script runs as it was captured. Its file only gives `$0` a place.
            if !is_the_nodes && (is_binary || tree.open_file(program).is_ok()) {
                roots.push(program.into());
            }
            let inputs = scanner.scan(&tree, &roots)?;
            let hash = match is_binary && is_the_nodes {
                true => hash_in(&scanner.scan(&Tree::host()?, &[program.into()])?),
                false => hash_in(&inputs),
            };
            Ok((inputs, hash))
        })?)
    }

    /// Copies `inputs` to a new stage at `folder`, and fails if one has changed since it was hashed.
    pub(super) fn lay_out(&self, inputs: &Manifest, folder: &Path) -> Done<Stage> {
        let (tree, writable) = (self.tree()?, self.writable_folders());
        let stage = Stage::create(folder, Some(self.identity.account()));
        Ok(self.identity.act(|| {
            let mut stage = stage?;
            stage.snapshot(&tree, inputs)?;
            writable.iter().try_for_each(|folder| stage.make_folder(folder))?;
            Ok(stage)
        })?)
    }

    /// Does to the job's real folders what it has done on `stage`.
    pub(super) fn take_back(
        &self,
        stage: &mut Stage,
        notes: &mut Vec<String>,
    ) -> Done<Vec<Change>> {
        let (tree, roots, may_write) = (self.tree()?, self.writable_folders(), self.may_write()?);
        Ok(self.identity.act(|| {
            let changes = stage.changes(&roots, MOST_CHANGES, &|path| !may_write(path))?;
            // One file that cannot be put in its place must not cost the job all the others.
            let (mut applier, mut first_failure) = (Applier::new(&tree, &may_write), None);
            for change in &changes {
                let applied = applier.apply(change, || stage.open(change.path.as_path()));
                notes.extend(applied.as_ref().ok().and_then(|it| it.note(&change.path)));
                first_failure = first_failure.or(applied.err());
            }
            first_failure.map_or(Ok(changes), Err)
        })?)
    }

    /// The same, for the changes of an earlier run on these `inputs`.
    pub(super) fn restore_files(&self, entry: &Entry, inputs: &Manifest) -> Done<Vec<String>> {
        if entry.summary.snapshot.is_none() {
            return Ok(Ok(Vec::new()));
        }
        let (tree, may_write) = (self.tree()?, self.may_write()?);
        Ok(self.identity.act(|| wasq_cache::restore_files(entry, inputs, &tree, &may_write))?)
    }

    fn tree(&self) -> Result<Tree, TaskError> {
        Ok(self.open_top()?.into())
    }

    fn writable_folders(&self) -> Vec<PathBuf> {
        let writable = self.grants().filter(|grant| grant.writable);
        writable.map(|grant| grant.path.as_path().into()).collect()
    }

    /// Whether the job could have changed a path, had it run in place.
    fn may_write(&self) -> Result<impl Fn(&Path) -> bool, TaskError> {
        let (grants, mut protected): (Vec<Grant>, _) =
            (self.grants().collect(), self.open_roots()?.1);
        protected.push(self.host.executable.clone());
        Ok(move |path: &Path| {
            let above = grants.iter().filter(|grant| path.starts_with(grant.path.as_path()));
            above.max_by_key(|grant| grant.path.len()).is_some_and(|grant| grant.writable)
                && !protected.iter().any(|hidden| path.starts_with(hidden))
        })
    }
}

/// Whether this is what `submit` calls an output file unless it is told otherwise.
fn is_default_output(name: &OsStr) -> bool {
    let id = name.to_str().and_then(|name| name.strip_prefix("wasq-")?.strip_suffix(".out"));
    id.is_some_and(|id| id.split('_').all(|number| number.parse::<u64>().is_ok()))
}
