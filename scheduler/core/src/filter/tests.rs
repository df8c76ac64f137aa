use wasq_task::codec::{decode, encode};

use super::*;

fn node() -> Properties {
    let pairs = [
        ("host", "node3-17"),
        ("ip", "10.0.0.7"),
        ("mem_core", "8000"),
        ("memnode", "16384"),
        ("gpu", "2"),
        ("gpu-24gb", "YES"),
        ("gpu_model", "Tesla K80"),
        ("capability", "7.5"),
        ("wattmeter", "NO"),
        ("owner", "l'équipe"),
        ("2080ti", "true"),
    ];
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn parse(text: &str) -> Filter {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[test]
fn the_forms_in_real_scripts_hold_and_their_opposites_do_not() {
    for (holds, fails) in [
        ("host='node3-17'", "host='NODE3-17'"),
        ("HOST = \"node3-17\"", "host <> node3-17"),
        ("ip=10.0.0.7", "ip!='10.0.0.7'"),
        ("gpu-24GB ", "wattmeter"),
        ("2080ti", "absent"),
        ("memnode > 4G", "memnode BETWEEN 17G AND 1T"),
        ("mem_core>'900'", "mem_core<'900'"),
        ("mem_core > 6*1024", "mem_core > 8 * 1024"),
        ("mem_core = (3+1)*2000", "mem_core = 3+1*2000"),
        ("mem_core = 8010-4-6", "mem_core <= 16000/2/2"),
        ("7 < capability", "7.5 > capability"),
        ("capability>='7.50'", "capability < -1"),
        ("gpu='YES' and wattmeter=no", "gpu='NO' or wattmeter=YES"),
        ("absent = 'NO'", "absent != 'NO'"),
        ("gpu_model!='NO'", "gpu_model='YES'"),
        ("gpu_model IN ('a', 'Tesla K80')", "gpu_model not in ('a','Tesla K80')"),
        ("NOT absent IN (1)", "absent NOT IN (1)"),
        ("host like 'n%-_7'", "not host like 'node3%'"),
        ("host NOT LIKE 'node\\_%'", "host LIKE '%1'"),
        ("absent IS NULL", "gpu is null"),
        ("gpu IS NOT NULL", "absent is not null"),
        ("gpu BETWEEN 2 AND 4 AND gpu", "gpu NOT BETWEEN 1 AND 2"),
        ("gpu or absent and absent", "(gpu or absent) and absent"),
        ("not not gpu", "not gpu and absent"),
        ("owner = 'l''équipe'", "owner LIKE 'l''__quipe'"),
    ] {
        assert!(parse(holds).matches(&node()), "{holds}");
        assert!(!parse(fails).matches(&node()), "{fails}");
    }
}

#[test]
fn a_mistake_is_named_with_its_place() {
    for (text, message) in [
        ("", "expected a property's name at the end"),
        ("host =", "expected a value at the end"),
        ("host='a", "expected a closing quote at the end"),
        ("a='\x1b'", "expected a closing quote at character 4, where it says `\\u{1b}'`"),
        ("(a or b", "expected `)` at the end"),
        ("é = ‘x’", "expected a value at character 5, where it says `‘x’`"),
        ("a=1; drop", "expected AND, OR or a comparison at character 4, where it says `; drop`"),
        ("a and or b", "expected a property's name at character 7, where it says `or b`"),
        ("a not 1", "expected IN, LIKE or BETWEEN at character 7, where it says `1`"),
        ("a in (1 2)", "expected `,` or `)` at character 9, where it says `2)`"),
        ("a > 1/0", "expected arithmetic that has a result at the end"),
    ] {
        assert_eq!(text.parse::<Filter>().unwrap_err().to_string(), message, "{text}");
    }
}

#[test]
fn size_and_nesting_are_limited_as_typed_and_as_sent() {
    let nested = |depth| format!("{}a{}", "NOT (b OR ".repeat(depth), ")".repeat(depth));
    assert!(nested(24).parse::<Filter>().is_ok());
    assert_eq!(nested(25).parse::<Filter>(), Err(FilterError::TooDeep { most: 24 }));
    let sum = format!("a = {}", "(".repeat(5000));
    assert_eq!(sum.parse::<Filter>(), Err(FilterError::TooDeep { most: 24 }));
    assert_eq!("a".repeat(20_000).parse::<Filter>(), Err(FilterError::TooLong { most: 16_384 }));
    assert!(decode::<Filter>(&encode(&nested(5000))).is_err());

    let deepest: Filter = decode(&encode(&nested(48))).unwrap();
    assert_eq!(deepest.check_size(), Ok(()));
    assert!(deepest.or(Filter::has("c")).negated().check_size().is_err());
}

#[test]
fn joining_adds_no_term_twice() {
    let joined = parse("a OR B").and(Filter::equals("Kind", "x"));
    assert_eq!(joined.to_string(), "(a OR b) AND kind = 'x'");
    assert_eq!(joined.clone().and(parse("kind=x")), joined);
    assert_eq!(joined.properties(), ["a", "b", "kind"]);
}

#[test]
fn known_properties_are_folded_away() {
    let rest = |text| parse(text).given(&node());
    assert_eq!(rest("gpu > 1 AND (a OR wattmeter OR NOT b)"), Ok(parse("a OR NOT b")));
    assert_eq!(rest("a OR NOT wattmeter"), Err(true));
    assert_eq!(rest("a AND (gpu = 3 OR wattmeter)"), Err(false));
}

#[test]
fn any_text_is_refused_or_prints_as_it_was_understood() {
    let names = ["gpu", "HOST", "`a b`", "2080ti", "7", "é-1"];
    let tests = [
        "",
        "=1",
        " < 2*(3-1.5)",
        "!= 'x''y'",
        ">=-007",
        " in (1,b)",
        " not like '%_\\'",
        " is null",
        " not between 1 and 2",
        "=\"\"",
    ];
    let noise = ["(", ")", "'", "`", " not ", " and ", "-", "\u{2212}", "\0", ",", "."];
    let mut random = fastrand::Rng::with_seed(4);
    let mut accepted = 0;
    for _ in 0..3000 {
        let mut pick = |words: &[&'static str]| words[random.usize(..words.len())];
        let mut text = String::new();
        for joint in [pick(&[" and ", " OR "]), pick(&[") and not (", ") || ("]), " and ", ""] {
            let slip = [pick(&noise), "", "", "", "", ""];
            text.extend([pick(&["", "not "]), pick(&names), pick(&slip), pick(&tests), joint]);
        }
        let Ok(filter) = format!("({text})").parse::<Filter>() else { continue };
        accepted += 1;
        let odd = format!("{}{}", pick(&noise), pick(&noise));
        let filter = filter.negated().or(Filter::equals(&odd, odd.trim())).and(Filter::has("in"));
        assert_eq!(parse(&filter.to_string()), filter, "{text}");
        assert_ne!(filter.matches(&node()), filter.clone().negated().matches(&node()));
    }
    assert!((500..2900).contains(&accepted), "{accepted}");
}
