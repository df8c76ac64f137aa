//! Parts of a test's points.

/// The figures that earn all of a test's points and none, with a straight line between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    /// This and anything better earns all.
    pub full: f64,
    /// This and anything worse earns none, unless it is `full` too.
    pub zero: f64,
}

impl Scale {
    /// The credit, from 0 to 1, for a figure that should be low.
    pub fn credit_for_at_most(self, figure: f64) -> f64 {
        Self { full: -self.full, zero: -self.zero }.credit_for_at_least(-figure)
    }

    /// The credit for one that should be high.
    pub fn credit_for_at_least(self, figure: f64) -> f64 {
        if figure >= self.full {
            1.0
        } else if figure > self.zero {
            (figure - self.zero) / (self.full - self.zero)
        } else {
            0.0
        }
    }
}

/// That much of `points`, to the nearest hundredth.
pub fn share_of(points: f64, credit: f64) -> f64 {
    (points * credit * 100.0).round() / 100.0
}

/// What a checker said of an output.
#[derive(Clone, Debug, PartialEq)]
pub struct Ruling {
    /// From 0 to 1. `None` for a wrong answer.
    pub credit: Option<f64>,
    /// For the student, in one line.
    pub message: String,
}

impl Ruling {
    const MAX_MESSAGE_BYTES: usize = 1000;

    /// Reads a checker's exit code and output. The error says how it broke the rules.
    pub fn read(exit_code: i32, stdout: &[u8], stderr: &str) -> Result<Self, String> {
        let text = String::from_utf8_lossy(stdout);
        let mut lines = text.lines().map(str::trim).peekable();
        let stated = lines.next_if(|line| exit_code == 0 && line.starts_with("credit "));
        let credit = match (exit_code, stated) {
            (0, None) => Some(1.0),
            (0, Some(line)) => {
                let number = line["credit ".len()..].trim().parse().ok();
                let number = number.filter(|number| (0.0..=1.0).contains(number));
                Some(number.ok_or_else(|| format!("printed {line:.60?}, not a credit of 0 to 1"))?)
            }
            // Interpreters exit with 1 when their script crashes.
            (1, _) if !stderr.is_empty() => return Err("exited with 1 and wrote to stderr".into()),
            (1, _) => None,
            (code, _) => return Err(format!("exited with code {code}, not 0 or 1")),
        };
        let mut message = wasq_task::printable(lines.collect::<Vec<_>>().join(" ").trim());
        message.truncate(message.floor_char_boundary(Self::MAX_MESSAGE_BYTES));
        Ok(Self { credit: credit.filter(|&credit| credit > 0.0), message })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credit_is_linear_between_the_two_figures() {
        let fuel = Scale { full: 2.0, zero: 4.0 };
        let credits = [0.5, 2.0, 3.0, 4.0, 9.0].map(|it| fuel.credit_for_at_most(it));
        assert_eq!(credits, [1.0, 1.0, 0.5, 0.0, 0.0]);
        let step = Scale { full: 3.0, zero: 3.0 };
        assert_eq!([2.99, 3.0, f64::NAN].map(|it| step.credit_for_at_least(it)), [0.0, 1.0, 0.0]);
        assert_eq!(share_of(2.0, 1.0 / 3.0), 0.67);
    }

    #[test]
    fn a_checker_rules_by_its_exit_code_and_first_line() {
        let read = |code, text: &str| Ruling::read(code, text.as_bytes(), "");
        assert!(Ruling::read(1, b"", "NameError").is_err());
        assert_eq!(read(0, "credit 0").unwrap().credit, None);
        let half = Ruling { credit: Some(0.5), message: "one of two".into() };
        assert_eq!(read(0, "credit 0.5\none of\ntwo\n"), Ok(half));
        assert_eq!(read(0, "").unwrap().credit, Some(1.0));
        assert_eq!(read(1, "credit 1").unwrap().credit, None);
        for (code, text) in [(0, "credit 2"), (0, "credit NaN"), (0, "credit all"), (2, "")] {
            assert!(read(code, text).is_err(), "{code} {text}");
        }
    }
}
