use super::*;

#[derive(Debug, Default, PartialEq)]
struct Asked {
    nodes: u32,
    name: String,
    range: (u32, u32),
    hold: bool,
}

const TABLE: &[Opt<Asked>] = &[
    Opt::value(&["-N", "--nodes"], "N", "how many", |asked, given| {
        given.count().map(|count| asked.nodes = count)
    }),
    Opt::value(&["-J", "--job-name"], "NAME", "what it is called", |asked, given| {
        asked.name = given.lossy();
        Ok(())
    }),
    Opt::value(&["--array"], "A-B", "", |asked, given| {
        let (first, last) = given.text()?.split_once('-').ok_or("expected A-B")?;
        asked.range = (first.parse()?, last.parse()?);
        Ok(())
    }),
    Opt::flag(&["-H", "--hold"], "wait", |asked, _| {
        asked.hold = true;
        Ok(())
    }),
    Opt::ignored(&["--nodelist"], Takes::Value("X"), "there is one node"),
    Opt::refused(&["--reboot"], Takes::Nothing, "nodes stay up"),
];

fn parse(style: Style, line: &str) -> Result<(Asked, Vec<String>, String), String> {
    let (mut asked, mut notices) = Default::default();
    let options = Options { tables: &[TABLE], style };
    let operands = options.parse(line.split(' '), &mut asked, &mut notices);
    let operands = operands.map_err(|error| error.to_string())?.words.into_iter();
    let operands = operands.map(|word| word.text.into_string().unwrap()).collect();
    Ok((asked, operands, Notices::to_string(&notices)))
}

#[test]
fn options_are_read_in_every_usual_spelling() {
    for line in ["-N2 -H", "-HN 2", "--nodes=2 --hold", "--nodes 2 --ho", "-N 1 a -HN2"] {
        let (asked, _, warnings) = parse(Style::Mixed, line).unwrap();
        assert_eq!((asked.nodes, asked.hold, &*warnings), (2, true, ""), "{line}");
    }
    assert_eq!(parse(Style::OptionsFirst, "-H prog -N 2").unwrap().1, ["prog", "-N", "2"]);
    assert_eq!(parse(Style::Mixed, "- -- -H").unwrap().1, ["-", "-H"]);
    assert_eq!(parse(Style::OneDash, "-nodes 3 --H").unwrap().0.nodes, 3);
}

#[test]
fn typographic_characters_are_read_as_meant_with_a_warning() {
    for line in ["–N 2", "–nodes=2", "–-nodes 2", "−−nodes=2", "—nodes 2", "-N\u{a0}2", "-N “2”"]
    {
        let (asked, operands, warnings) = parse(Style::OptionsFirst, line).unwrap();
        assert_eq!((asked.nodes, operands.len()), (2, 0), "{line}");
        assert!(warnings.contains("U+"), "{line}");
    }
    assert_eq!(parse(Style::Mixed, "--array=1–5").unwrap().0.range, (1, 5));
    assert_eq!(parse(Style::Mixed, "--job–name “my first job” -H").unwrap().0.name, "my first job");
    let (asked, _, warnings) = parse(Style::Mixed, "-J l’été–2").unwrap();
    assert_eq!((&*asked.name, &*warnings), ("l’été–2", ""));
}

#[test]
fn each_mistake_names_its_option() {
    for (line, expected) in [
        ("--node=2", "'--node' is ambiguous; it may be --nodes, --nodelist"),
        ("--job-nmae x", "unrecognized option '--job-nmae'; did you mean --job-name?"),
        ("-Hé", "unrecognized option '-é'"),
        ("-N", "'-N' requires an argument"),
        ("--hold=1", "'--hold' takes no argument"),
        ("-N 2\u{a0}job.sh", "it holds a no-break space"),
        ("--reboot", "--reboot is not provided: nodes stay up"),
    ] {
        let error = parse(Style::Mixed, line).unwrap_err();
        assert!(error.contains(expected), "{line}: {error}");
    }
    let warnings = parse(Style::Mixed, "--nodelist a").unwrap().2;
    assert_eq!(warnings, "--nodelist is ignored: there is one node\n");
}

#[test]
fn words_are_grouped_by_straight_and_curly_quotes() {
    let split = |line: &str| {
        let words = split_words(
            line.as_bytes(),
            Origin::Line(1),
            Comments::Anywhere,
            &mut Notices::default(),
        );
        words.map(|words| words.into_iter().map(|word| word.text).collect::<Vec<_>>())
    };
    assert_eq!(split(r#"a"b c"d '' \#x#it's"#).unwrap(), ["ab cd", "", "#x"]);
    assert_eq!(
        split("-J\u{a0}‘l’été à’ --c=“a b” l’an").unwrap(),
        ["-J", "l’été à", "--c=a b", "l’an"]
    );
    assert_eq!(split("“open").unwrap_err().to_string(), "line 1: the quote “ is never closed");
}

const SBATCH: Scan =
    Scan { prefix: "#SBATCH", ends_at_command: true, may_be_indented: false, continues: false };

fn scan(script: &[u8], scan: Scan) -> (Vec<String>, String) {
    let mut notices = Notices::default();
    let found = directives(script, scan, &mut notices).unwrap().into_iter();
    let texts = found.map(|line| format!("{}{}", line.origin, line.text.escape_ascii()));
    (texts.collect(), notices.to_string())
}

#[test]
fn directives_are_found_however_the_script_was_saved() {
    for script in [
        &b"#!/bin/sh\n\n# caf\xe9\n#SBATCH -n 2\n"[..],
        b"\xef\xbb\xbf#!/bin/sh\r\n \r\n#SBATCH_X\r\n#SBATCH\t-n 2 \r\n",
        b"#!/bin/sh\r\r#\r#SBATCH-n 2",
    ] {
        assert_eq!(scan(script, SBATCH), (vec!["line 4: -n 2".into()], String::new()));
    }
    let joined = scan(
        b" #PBS -l a,\\\nb\n",
        Scan { prefix: "#PBS", may_be_indented: true, continues: true, ..SBATCH },
    );
    assert_eq!(joined.0, ["line 1: -l a,b"]);
}

#[test]
fn an_ignored_directive_gets_a_warning_unless_it_is_in_a_here_document() {
    let script = b" #SBATCH -a\nset -e\nsbatch <<'EOF'\n#SBATCH -b\nEOF\n#SBATCH -c\n";
    let expected = "line 1: this #SBATCH line is ignored, because it is indented\n\
                    line 6: this #SBATCH line is ignored, because it follows the command on line 2\n";
    assert_eq!(scan(script, SBATCH), (vec![], expected.into()));
}

#[test]
fn a_header_that_will_not_do_what_it_seems_to_gets_a_warning() {
    let blank = "line 2: a shell takes a no-break space ('\u{a0}', U+00A0) for a command, which \
                 fails; remove it\n";
    for (header, expected) in [
        (
            "#SBATCH -n 2\n#SBATCH -t 5",
            "line 2: qsub ignores #SBATCH lines; submit this script with `sbatch`\n",
        ),
        ("#SBATCH -n 2\n#PBS -N both", ""),
        ("#OAR is another system\nsbatch <<E\n#SBATCH -n 2\nE", ""),
        (" \u{a0}\r", blank),
        ("\u{a0}#PBS -N a", blank),
        ("# a\u{a0}b\ncat <<E\n\u{a0}\nE", ""),
    ] {
        let mut notices = Notices::default();
        review_header(format!("#!/bin/sh\n{header}\n").as_bytes(), "qsub", &["#PBS"], &mut notices);
        assert_eq!(notices.to_string(), expected, "{header}");
    }
}

#[test]
fn a_job_keeps_the_module_command_and_not_what_was_loaded() {
    for name in ["MODULEPATH", "LMOD_CMD", "BASH_FUNC_ml%%", "BASH_FUNC__module_raw()"] {
        assert!(is_of_the_module_system(name.as_bytes()), "{name}");
    }
    for name in ["LOADEDMODULES", "_LMFILES_", "_ModuleTable001_", "BASH_FUNC_mlflow%%"] {
        assert!(!is_of_the_module_system(name.as_bytes()), "{name}");
    }
}

#[test]
fn cells_are_measured_in_columns_not_bytes() {
    let mut line = String::new();
    fit(&mut line, "été long", 3, Align::Left);
    fit(&mut line, "漢字", 3, Align::Right);
    pad(&mut line, "whole", 2, Align::Left);
    assert_eq!(line, "été 漢whole");
}
