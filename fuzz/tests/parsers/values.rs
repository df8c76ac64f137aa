//! Values that are typed on a command line, and mean the same once they have been printed.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use wasq_core::{ArraySpec, Filter, OutputPattern, Selector, hostlist};
use wasq_fuzz::{Fuzzer, accepted};
use wasq_task::units::{Size, Time, parse_count, parse_size, parse_time};
use wasq_task::{ContentHash, Properties, codec};
use wasq_trust::Token;

#[test]
fn times() {
    let samples = ["90s", "1h30m", "2 days 3 hours", "1-02:03:04", "01:30:00", "0.25s", "1m 250ms"];
    Fuzzer::new(samples).words_in("runtime/task/src/units.rs").text(|text| {
        let time = accepted(parse_time(text))?;
        assert_eq!(parse_time(&Time(time).to_string()), Ok(time));
        Some(())
    });
}

#[test]
fn sizes_and_counts() {
    Fuzzer::new(["512K", "64 MiB", "1.5g", "4096B", "2TB"]).text(|text| {
        let bytes = accepted(parse_size(text))?;
        assert_eq!(parse_size(&format!("{bytes}B")), Ok(bytes));
        let rounded = parse_size(&Size(bytes).to_string()).unwrap();
        assert!(rounded.abs_diff(bytes) <= bytes / 19, "{bytes} is shown as {rounded}");
        Some(())
    });
    Fuzzer::new(["1000000", "1_000_000", "1e6", "2.5E9"]).text(|text| {
        let count = accepted(parse_count(text))?;
        let float: f64 = text.trim().replace('_', "").parse().unwrap();
        assert!((count as f64 - float).abs() <= 1.0 + float / 1e12, "{float} is read as {count}");
        Some(())
    });
}

#[test]
fn arrays() {
    let samples = ["1-100%4", "1,3,10-20:2", "0-30:3,5-25:5,7", "7", "4294967290-4294967295:2"];
    Fuzzer::new(samples).text(|text| {
        let array: ArraySpec = accepted(text.parse())?;
        assert_eq!(array.to_string().parse().as_ref(), Ok(&array));
        let last = array.tasks() - 1;
        for task in [0, last / 2, last] {
            assert_eq!(array.task_at(array.index_of(task)), Some(task));
        }
        assert!(last == 0 || array.index_of(last - 1) < array.index_of(last));
        let half = last / 2..last + 1;
        let listed: ArraySpec = array.text_of(std::slice::from_ref(&half)).parse().unwrap();
        assert_eq!(listed.tasks() as usize, half.len());
        Some(())
    });
}

#[test]
fn job_ids() {
    Fuzzer::new(["12", "12_3"]).text(|text| {
        let selector: Selector = accepted(text.parse())?;
        assert_eq!(selector.to_string().parse(), Ok(selector));
        Some(())
    });
}

#[test]
fn lists_of_nodes() {
    let samples = ["n[1-4,7]", "rack[1-2]n[08-11].lab,login", "a9 a10,a011", "pc[0-3]x,pc00"];
    Fuzzer::new(samples).rounds(1000).text(|text| {
        let names = accepted(hostlist::expand(text))?;
        assert_eq!(hostlist::expand(&hostlist::compress(&names)), Ok(names));
        Some(())
    });
}

#[test]
fn filters() {
    let samples = [
        "cluster='a' AND mem >= 4000",
        "NOT (gpu > 0 or host IN ('a1', \"a2\")) and amd",
        "host LIKE 'a%' AND mem BETWEEN 1 AND 8000.5",
        "cluster <> 'it''s' or host not in ('g1')",
    ];
    let node = [("cluster", "a"), ("host", "a1"), ("mem", "4000"), ("amd", "true")];
    let node: Properties = node.map(|(name, value)| (name.into(), value.into())).into();
    Fuzzer::new(samples).words_in("scheduler/core/src/filter").rounds(4000).text(|text| {
        let filter: Filter = accepted(text.parse())?;
        let printed: Filter = filter.to_string().parse().unwrap();
        let sent: Filter = codec::decode(&codec::encode(&filter)).unwrap();
        assert_eq!(printed.to_string(), filter.to_string());
        let matches = filter.matches(&node);
        assert_eq!([printed.matches(&node), sent.matches(&node)], [matches; 2]);
        let simplified = filter.given(&node).map_or_else(|known| known, |rest| rest.matches(&node));
        assert_eq!(simplified, matches);
        Some(())
    });
}

#[test]
fn output_patterns() {
    Fuzzer::new(["/logs/%x-%j.out", "/a%%b/%u/%A_%4a.%N"]).file(|bytes| {
        let path = Path::new(OsStr::from_bytes(bytes));
        let pattern = accepted(OutputPattern::parse(path))??;
        assert!(pattern.fixed_folder().is_absolute());
        let literal = OutputPattern::literal(path.as_os_str());
        let literal = OutputPattern::parse(literal.as_ref()).unwrap().unwrap();
        assert!(!literal.differs_by_task());
        Some(())
    });
}

#[test]
fn a_changed_token_is_refused() {
    let body: Vec<u8> = (1..=52).collect();
    let bytes = [&body, &ContentHash::of(&body).as_bytes()[..3]].concat();
    let sample = format!("wasq1-{}", data_encoding::BASE32_DNSSEC.encode(&bytes));
    Fuzzer::new([&sample]).text(|text| {
        assert_eq!(accepted(text.parse::<Token>())?.to_string(), sample);
        Some(())
    });
}
