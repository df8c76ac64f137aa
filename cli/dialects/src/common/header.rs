//! Mistakes in the lines of a script that come before its first command.

use super::Notices;
use super::directives::{after_prefix, lines, trim_start};
use super::typography::Lookalike;

/// Each dialect's directives, and what reads them.
const READERS: [(&str, &str); 3] = [("#SBATCH", "sbatch"), ("#OAR", "oarsub -S"), ("#PBS", "qsub")];

/// Warns of a blank that is none to a shell, and of a script that was written for another command than
/// `command`, whose own directives start with one of `prefixes`.
pub fn review_header(script: &[u8], command: &str, prefixes: &[&str], notices: &mut Notices) {
    let all = || lines(script).into_iter().flatten();
    let has_own = all().any(|(_, line)| {
        prefixes.iter().any(|prefix| after_prefix(trim_start(line), prefix).is_some())
    });
    let mut others = READERS.to_vec();
    others.retain(|(_, reader)| !has_own && !reader.starts_with(command));
    for (origin, line) in all().take_while(|(_, line)| matches!(trim_start(line), [] | [b'#', ..]))
    {
        if let Some((blank, _)) = Lookalike::leading(line.trim_ascii_start()) {
            let text = format_args!("a shell takes {blank} for a command, which fails; remove it");
            notices.add(origin, text);
        }
        let starts_line = |(prefix, _): &mut (&str, &str)| {
            after_prefix(trim_start(line), prefix).is_some_and(|rest| rest.contains(&b'-'))
        };
        for (prefix, reader) in others.extract_if(.., starts_line) {
            let advice = format_args!("submit this script with `{reader}`");
            notices.add(origin, format_args!("{command} ignores {prefix} lines; {advice}"));
        }
    }
}
