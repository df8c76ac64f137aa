//! Scripts and programs as people save and name them.

use super::FrontEnd;
use crate::support::{Target, has_command, has_namespaces, needs};

#[test]
fn a_script_runs_like_the_clean_one_however_it_was_saved() {
    needs!(has_namespaces() && has_command("perl"), "user namespaces and perl");
    let front = FrontEnd::of("oar-lab");
    let options = "#OAR --type besteffort\n#OAR -l core=2\n";
    let body =
        "if true; then\n\techo \"$0 $1\" $(wc -l <$OAR_NODEFILE) $(dirname $BASH_SOURCE)\nfi";
    let clean = format!("#!/bin/bash\n{options}# é\n{body}\n");
    let perl = format!("#!/usr/bin/env perl\n{options}print <<END;\n$0 $ARGV[0] 2 .\nEND\n");
    let latin_1: Vec<u8> = clean.chars().map(|letter| u8::try_from(letter).unwrap()).collect();
    for saved in [
        clean.clone().into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        format!("\u{feff}{}", clean.trim_end()).into_bytes(),
        format!("\n{clean}").into_bytes(),
        format!("{body}\n{options}").replace('\n', "\r\n").into_bytes(),
        perl.replace('\n', "\r\n").into_bytes(),
        latin_1,
    ] {
        front.script("job.sh", &saved);
        let id = front.oarsub("-S './job.sh 12345 | tr 5 6'");
        front.completes(&id);
        let streams = ["stdout", "stderr"].map(|stream| front.read(&format!("OAR.{id}.{stream}")));
        assert_eq!(streams, ["./job.sh 12346 2 .\n", ""], "{}", saved.escape_ascii());
        assert_eq!(front.field(&id, "queue"), "besteffort");
        assert_eq!(std::fs::read(front.work.join("job.sh")).unwrap(), saved);
    }
    front
        .sh("oarsub --hold ./job.sh")
        .says("the #OAR lines of ./job.sh are ignored without -S")
        .ok();
    front.script("job.sh", "#PBS -N other\ntrue\n");
    for options in ["--hold", "--hold -S"] {
        front.sh(&format!("oarsub {options} ./job.sh")).says("submit this script with `qsub`").ok();
    }
    front.script("job.sh", "#OAR -O $HOME/out\ntrue\n");
    let refused = front.sh("oarsub -S ./job.sh").says("a new folder named '$HOME'");
    assert_ne!(refused.code, Some(0));
    front.script("job.sh", "#!/bin/bash\necho a\0b\n");
    front.sh("oarsub ./job.sh").exits(12).says("line 2: it holds a NUL byte");
    front.script("job.sh", b"\xff\xfe#\0!\0");
    front.sh("oarsub -S ./job.sh").exits(12).says("UTF-16");
}

#[test]
fn blanks_and_accents_in_paths() {
    needs!(has_namespaces(), "user namespaces");
    let front = FrontEnd::of("oar-lab");
    front.folder("mes thèses");
    let options = "#OAR -d mes thèses\r\n#OAR -O \"à lire/%jobid%.txt\"\r\n#OAR --array-param-file mes valeurs\r\n";
    front.script(
        "mes thèses/un essai.sh",
        format!("#!/bin/sh\r\n{options}printf '<%s>' \"$@\"\r\n"),
    );
    front.write("mes thèses/mes valeurs", "\u{feff}# note\r\n\"é t\"\t2");
    for command in ["\"'./mes thèses/un essai.sh' 1\"", "\"$PWD/mes thèses/un essai.sh 1\""] {
        let id = front.oarsub(&format!("-S {command}"));
        front.completes(&id);
        assert_eq!(front.read(&format!("mes thèses/à lire/{id}.txt")), "<1><é t><2>");
    }
    front.sh("oarsub './a.sh\u{a0}4'").exits(12).says("a no-break space");
}

#[test]
fn a_wasm_file_stands_for_a_script() {
    needs!(has_namespaces(), "user namespaces");
    let front = FrontEnd::of("oar-lab");
    front.write("probe.wasm", std::fs::read(front.guest("probe", Target::Module)).unwrap());
    for arguments in ["\"./probe.wasm echo 'a  b'\"", "-S \"probe.wasm echo 'a  b'\""] {
        assert_eq!(front.output_of(arguments), "a  b\n");
    }
    assert_eq!(front.output_of("'./probe.wasm echo job $OAR_KEY | tr a-z A-Z'"), "JOB 1\n");
    front.write("probe.wasm", "text");
    front.sh("oarsub ./probe.wasm").exits(12).says("not a WebAssembly program");
}
