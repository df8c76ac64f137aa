//! Warnings, and where what they are about was written.

use std::fmt;

use wasq_task::printable;

/// Where an option was written. It is shown as the start of a message, such as `line 3: `.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// After the command's name.
    #[default]
    CommandLine,
    /// On this line of a file, counted from 1.
    Line(usize),
    /// In this variable.
    Variable(&'static str),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandLine => Ok(()),
            Self::Line(line) => write!(f, "line {line}: "),
            Self::Variable(name) => write!(f, "{name}: "),
        }
    }
}

/// Something that the user should know, and that does not stop the command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// What it is about.
    pub origin: Origin,
    /// What there is to say, with no control characters.
    pub text: String,
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin, self.text)
    }
}

/// The warnings of one command, in order and each once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notices(Vec<Notice>);

impl Notices {
    /// More than this would bury the first, which is the one to mend.
    const MOST: usize = 50;

    /// Adds one.
    pub fn add(&mut self, origin: Origin, text: impl fmt::Display) {
        if self.0.len() == Self::MOST {
            let text = "there are more warnings than these".to_owned();
            self.0.push(Notice { origin: Origin::CommandLine, text });
        } else if self.0.len() < Self::MOST {
            let notice = Notice { origin, text: printable(&text.to_string()) };
            if !self.0.contains(&notice) {
                self.0.push(notice);
            }
        }
    }

    /// Adds one that is about the command as a whole.
    pub fn note(&mut self, text: impl fmt::Display) {
        self.add(Origin::CommandLine, text);
    }

    /// Removes them all, for printing.
    pub fn take(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.0)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Notices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|notice| writeln!(f, "{notice}"))
    }
}
