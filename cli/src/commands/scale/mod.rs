//! `wasq scale`: how much faster a program gets with more ranks.

mod chart;

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use wasq_task::{OsText, Verdict};
use wasq_wasm::MAX_RANKS;

use super::trials::Trials;
use crate::failure::{Exit, Failure, exit_code};
use crate::job_options::JobOptions;
use crate::job_records::spare_other_file;
use crate::text;

#[derive(Args)]
#[command(mut_arg("ranks", |one| one.short(None).hide(true)))]
#[command(mut_arg("trace", |it| it.hide(true)), mut_arg("receipt", |it| it.hide(true)))]
#[command(mut_arg("command", |it| it.help("A wasm program or its source, and its arguments")))]
pub struct Options {
    /// The numbers of ranks to try; 1,2,4,...,64 goes on doubling
    #[arg(short = 'n', long, value_name = "N,N,...", value_parser = parse_counts, default_value = "1,2,4,8")]
    counts: Counts,

    /// Counts OpenMP threads in one rank instead
    #[arg(long)]
    threads: bool,

    /// Takes the curve
    #[arg(long, value_name = "FILE", default_value = "scale.svg")]
    svg: PathBuf,

    #[command(flatten)]
    job: JobOptions,
}

/// Under another name, so that clap takes the list for one value.
type Counts = Vec<u32>;

struct Point {
    count: u32,
    seconds: f64,
    speed_up: f64,
}

pub fn run(options: Options) -> Exit {
    if options.svg.extension().is_none_or(|kind| kind != "svg") {
        spare_other_file("curve", b"<svg", &options.svg)?;
    }
    let mut trials = Trials::of(options.job)?;
    let (mut points, mut is_modelled) = (Vec::<Point>::new(), false);
    let unit = if options.threads { "threads" } else { "ranks" };
    for &count in &options.counts {
        *if options.threads { &mut trials.options.cores } else { &mut trials.options.ranks } =
            Some(count);
        let trial = trials.run(|_| {})?;
        let ending = &trial.ending;
        if ending.outcome.verdict != Verdict::Completed {
            std::io::stderr().write_all(&trial.stderr)?;
            if !points.is_empty() {
                print_table(&points, unit, is_modelled)?;
            }
            let cause =
                format!("{}wasq: with {count} {unit}: {}", ending.notice(), ending.outcome.message);
            return Err(Failure::exiting(exit_code(&ending.outcome), cause));
        }
        is_modelled = ending.modelled.is_some();
        let seconds =
            ending.modelled.map_or(ending.outcome.wall_seconds, |it| it.time.as_secs_f64());
        let (base_count, base_seconds) =
            points.first().map_or((count, seconds), |it| (it.count, it.seconds));
        points.push(Point {
            count,
            seconds,
            speed_up: f64::from(base_count) * base_seconds / seconds,
        });
    }

    print_table(&points, unit, is_modelled)?;
    let kind = kind(is_modelled);
    let title = format!("{}: {kind} speed-up", OsText::from(&trials.options.command[0]));
    std::fs::write(&options.svg, chart::svg(&title, unit, &points)).map_err(|error| {
        Failure::new(
            format_args!("cannot write {}: {error}", options.svg.display()),
            "choose another place with --svg",
        )
    })?;
    let basis = match is_modelled {
        true => "these times are modelled from fuel, with a processor for each; nothing was timed"
            .into(),
        false => {
            let cores = text::count(wasq_sandbox::machine::cpus().len(), "core");
            format!("this machine has {cores}; --reproducible models as many as you ask for")
        }
    };
    say!("wasq: {basis}\nwasq: the curve is in {}", options.svg.display());
    Ok(0)
}

fn kind(is_modelled: bool) -> &'static str {
    if is_modelled { "modelled" } else { "measured" }
}

fn print_table(points: &[Point], unit: &str, is_modelled: bool) -> std::io::Result<()> {
    let mut table = text::table();
    writeln!(
        table,
        "{}\t{} SECONDS\tSPEED-UP\tEFFICIENCY",
        unit.to_uppercase(),
        kind(is_modelled).to_uppercase()
    )?;
    for Point { count, seconds, speed_up } in points {
        writeln!(
            table,
            "{count}\t{seconds:.6}\t{speed_up:.2}\t{:.0}%",
            100.0 * speed_up / f64::from(*count)
        )?;
    }
    table.flush()
}

/// `...` goes on as the numbers before it do: by their ratio if three have one, else by their step.
fn parse_counts(text: &str) -> Result<Counts, String> {
    let number = |part: &str| {
        let count = part.trim().parse().ok().filter(|count| (1..=MAX_RANKS).contains(count));
        count.ok_or_else(|| format!("'{part}' is not a number from 1 to {MAX_RANKS}"))
    };
    let (mut counts, mut goes_on) = (Vec::<u32>::new(), false);
    for part in text.split(',') {
        if matches!(part.trim(), "..." | "…") {
            goes_on = true;
            continue;
        }
        let last = number(part)?;
        while std::mem::take(&mut goes_on) {
            let next = match counts[..] {
                [.., a, b, c] if b * b == a * c => c * c / b,
                [.., b, c] => 2 * c - b,
                _ => return Err("'...' needs two numbers before it".into()),
            };
            goes_on = next < last;
            counts.extend(goes_on.then_some(next));
        }
        if counts.last().is_some_and(|&before| before >= last) {
            return Err("the numbers must rise".into());
        }
        counts.push(last);
    }
    if goes_on { Err("'...' needs a number after it".into()) } else { Ok(counts) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_go_on_by_ratio_or_by_step() {
        assert_eq!(parse_counts("1,2,4,...,64").unwrap(), [1, 2, 4, 8, 16, 32, 64]);
        assert_eq!(parse_counts("2,4,…,9").unwrap(), [2, 4, 6, 8, 9]);
        for bad in ["", "1,...,4", "1,2,...", "2,2", "1,300"] {
            assert!(parse_counts(bad).is_err(), "{bad}");
        }
    }
}
