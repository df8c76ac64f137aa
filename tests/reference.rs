//! The man pages and completions, read by `man` and by real shells.

use std::collections::BTreeSet;
use std::fs;

use crate::support::{Finished, World, has_command, needs};

/// The commands that `wasq COMMAND --help` lists.
fn listed(world: &World, command: &str) -> Vec<String> {
    let help = world.line(&format!("{command} --help")).ok();
    let rows = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let names = rows.map_while(|row| row.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name)).map(str::to_owned).collect()
}

fn shell(world: &World, shell: &str, arguments: &[&str]) -> String {
    let finished = Finished::from(
        world.program(shell).env("HOME", &world.work).args(arguments).output().unwrap(),
    );
    assert_eq!(finished.stderr, "");
    finished.ok()
}

/// `offers` gives what a shell offers for the last word of a line.
fn check_offers(offers: impl Fn(&str) -> Vec<String>) {
    assert_eq!(offers("wasq subm"), ["submit"]);
    assert_eq!(offers("wasq sbat"), ["sbatch"]);
    assert_eq!(offers("wasq submit --arr"), ["--array"]);
    assert_eq!(offers("wasq node tok"), ["token"]);
    assert_eq!(offers("wasq node token --expi"), ["--expires"]);
    assert_eq!(offers("wasq usage --by pro"), ["project"]);
    assert_eq!(offers("wasq daem"), [""; 0]);
    assert_eq!(offers("wasq run --baseline"), [""; 0]);
}

#[test]
fn every_command_has_a_page_with_all_its_options() {
    let world = World::new();
    world.line("manpages man/man1").ok();
    let mut commands = listed(&world, "");
    assert!(commands.len() > 40, "{commands:?}");
    commands.extend(["sbatch", "oarsub", "qsub"].map(String::from));
    while let Some(command) = commands.pop() {
        let page = world.read(&format!("man/man1/wasq-{}.1", command.replace(' ', "-")));
        let (page, help) =
            (page.replace("\\-", "-"), world.line(&format!("{command} --help")).ok());
        let words = help.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
        for option in words.filter(|word| word.starts_with("--")) {
            assert!(page.contains(option), "the page of {command} lacks {option}");
        }
        if !command.contains(' ') {
            commands
                .extend(listed(&world, &command).iter().map(|inner| format!("{command} {inner}")));
        }
    }
    assert!(!world.work.join("man/man1/wasq-daemon.1").exists());
    world.line("manpages man/man1/wasq.1").refused("cannot fill man/man1/wasq.1");
}

#[test]
fn man_reads_the_pages_without_a_warning() {
    needs!(has_command("man") && has_command("groff"), "man");
    let world = World::new();
    world.line("manpages man/man1").ok();
    assert_eq!(shell(&world, "sh", &["-c", "groff -k -man -ww -Tutf8 -z man/man1/*"]), "");
    let read = |page| shell(&world, "env", &["MANWIDTH=120", "LC_ALL=C", "man", "-M", "man", page]);
    let top = read("wasq");
    for file in fs::read_dir(world.work.join("man/man1")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        assert!(
            name.matches('-').count() != 1 || top.contains(&name.replace(".1", "(1)")),
            "{name}"
        );
    }
    assert!(top.contains("EXIT STATUS") && top.contains(env!("CARGO_PKG_VERSION")), "{top}");
    assert!(read("wasq-node-join").contains("wasq node join [OPTIONS]"));
}

#[test]
fn bash_completes() {
    needs!(has_command("bash"), "bash");
    let world = World::new();
    let script = r#"source <(wasq completions bash)
        COMP_WORDS=($0); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _wasq wasq "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    check_offers(|line| {
        shell(&world, "bash", &["-c", script, line]).split_whitespace().map(str::to_owned).collect()
    });
    world.line("completions csh").refused("bash, zsh, fish");
}

#[test]
fn fish_completes() {
    needs!(has_command("fish"), "fish");
    let world = World::new();
    world.write("script", world.line("completions fish").ok());
    check_offers(|line| {
        let script = "source script; complete --do-complete $argv[1]";
        let offers = shell(&world, "fish", &["--no-config", "-c", script, line]);
        // It also offers words that only have the same letters in order.
        let typed = line.rsplit(' ').next().unwrap();
        let words = offers.lines().filter_map(|offer| offer.split('\t').next());
        words.filter(|word| word.starts_with(typed)).map(str::to_owned).collect()
    });
}

#[test]
fn zsh_loads_its_completion_and_is_offered_every_command() {
    needs!(has_command("zsh"), "zsh");
    let world = World::new();
    world.write("_wasq", world.line("completions zsh").ok());
    // zsh completes only in its line editor, so this stands in for the function that shows a list.
    let script = "autoload compinit; compinit -D -u; source ./_wasq; print $_comps[wasq]
        _describe() { print -l ${commands%%:*} }; _wasq_commands";
    let printed = shell(&world, "zsh", &["-f", "-c", script]);
    let words: BTreeSet<_> = printed.lines().collect();
    assert!(words.contains("_wasq") && !words.contains("daemon"), "{printed}");
    assert!(listed(&world, "").iter().all(|command| words.contains(&**command)), "{printed}");
}
