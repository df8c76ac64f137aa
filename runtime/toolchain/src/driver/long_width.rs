//! Warns where a program seems to count on `long` having 64 bits. In wasm32 it has 32.
//!
//! The compiler already warns of constants and shifts that do not fit. What it cannot see is a value
//! that grows at run time, so this looks at the source's tokens for the usual ways to grow one.
//! A `long` that only counts, indexes or carries a thread's number is left alone.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::Path;

const MOST_WARNINGS: usize = 3;
const PAIRS: [&str; 8] = ["<<=", "<<", "*=", "+=", "==", "++", "->", "::"];
/// Words that may stand beside `long` in a type without widening it.
const QUALIFIERS: [&str; 6] = ["int", "unsigned", "signed", "const", "volatile", "static"];

#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    line: usize,
}

/// Lines for stderr, or nothing.
pub(super) fn warnings(path: &Path, source: &str) -> String {
    let mut text = String::new();
    for (line, what) in findings(source).into_iter().take(MOST_WARNINGS) {
        let _ = writeln!(
            text,
            "{}:{line}: warning: {what}, and long has only 32 bits in wasm (up to 2147483647); \
             use long long or int64_t if it can be larger [-Wlong-width]",
            path.display()
        );
    }
    text
}

fn findings(source: &str) -> Vec<(usize, String)> {
    let tokens = tokens(source);
    let words: Vec<&str> = tokens.iter().map(|token| token.text).collect();
    let mut found = Vec::new();
    let mut aliases = HashSet::new();
    // Each name with the depth of braces at which it is known.
    let mut variables: Vec<(&str, usize)> = Vec::new();
    let (mut depth, mut parentheses) = (0, 0_usize);
    let mut function = None;
    for (at, token) in tokens.iter().enumerate() {
        let (before, after) = (&words[..at], &words[at + 1..]);
        let mut warn = |what: String| found.push((token.line, what));
        match token.text {
            "(" => parentheses += 1,
            ")" => parentheses = parentheses.saturating_sub(1),
            "{" => depth += 1,
            "}" => {
                variables.retain(|&(_, known_at)| known_at < depth.max(1));
                depth = depth.saturating_sub(1);
                function = function.filter(|_| depth > 0);
            }
            ";" if depth == 0 => function = None,
            "return" if is_product(&expression(after).0) => {
                if let Some(name) = function.take() {
                    warn(format!("'{name}' returns a product as a long"));
                }
            }
            "MPI_LONG" | "MPI_UNSIGNED_LONG"
                if matches!(after, [",", "MPI_SUM" | "MPI_PROD", ..]) =>
            {
                warn(format!("this reduction grows a value of type {}", token.text));
            }
            word if is_plain_long(before, word, after) || aliases.contains(word) => {
                let start = before.iter().rev().find(|word| !QUALIFIERS.contains(word));
                let rest =
                    &after[after.iter().take_while(|word| QUALIFIERS.contains(word)).count()..];
                match (start, rest) {
                    (Some(&"typedef"), [name, ";", ..]) => drop(aliases.insert(*name)),
                    (_, [name, "(", ..]) if depth == 0 && is_name(name) => function = Some(*name),
                    (Some(&"("), [")", operand, "*" | "<<", ..]) if is_name(operand) => {
                        warn("this product is computed as a long".into());
                    }
                    _ => {
                        let known_at = depth + usize::from(parentheses > 0);
                        variables.extend(declared(rest).into_iter().map(|name| (name, known_at)));
                    }
                }
            }
            name if grows(name, after, &variables) => {
                warn(format!("the long '{name}' holds a sum or a product"));
                variables.retain(|&(known, _)| known != name);
            }
            _ => {}
        }
    }
    found
}

fn is_plain_long(before: &[&str], word: &str, after: &[&str]) -> bool {
    let widens = |next: Option<&&str>| matches!(next, Some(&"long" | &"double"));
    let is_other = |word: &&&str| !QUALIFIERS.contains(word);
    word == "long" && !widens(before.iter().rfind(is_other)) && !widens(after.iter().find(is_other))
}

/// The words up to the end of an expression or a declarator, apart from those in square brackets.
fn expression<'a>(words: &[&'a str]) -> (Vec<&'a str>, usize) {
    let mut open = Vec::new();
    let mut kept = Vec::new();
    for (at, &word) in words.iter().enumerate() {
        match word {
            ";" => return (kept, at),
            "," | ")" | "]" | "}" if open.is_empty() => return (kept, at),
            "(" | "[" | "{" => open.push(word),
            ")" | "]" | "}" => drop(open.pop()),
            _ => {}
        }
        if !open.contains(&"[") {
            kept.push(word);
        }
    }
    (kept, words.len())
}

/// The variables and arrays in `a = 1, *b, c[4], d;`.
fn declared<'a>(mut words: &[&'a str]) -> Vec<&'a str> {
    let mut names = Vec::new();
    loop {
        match words {
            [name, "=" | "," | ";" | ")" | "[", ..] if is_name(name) => names.push(*name),
            ["*", ..] => {}
            _ => return names,
        }
        match &words[expression(words).1..] {
            [",", rest @ ..] => words = rest,
            _ => return names,
        }
    }
}

/// Whether `name` is a `long`, and the words after it add a varying amount or give it a product.
fn grows(name: &str, mut after: &[&str], variables: &[(&str, usize)]) -> bool {
    let is_long = |name: &str| variables.iter().any(|&(known, _)| known == name);
    if !is_long(name) {
        return false;
    }
    while let ["[", index @ ..] = after {
        after = index.get(expression(index).1 + 1..).unwrap_or_default();
    }
    let [operator @ ("=" | "+=" | "*=" | "<<="), rest @ ..] = after else { return false };
    let (value, length) = expression(rest);
    // The step of a `for` loop.
    if rest.get(length) == Some(&")") {
        return false;
    }
    match (*operator, &value[..]) {
        ("+=", _) => varies(&value),
        ("=", &[left, "+", right]) if is_long(left) && is_long(right) => true,
        ("=", &[left, "+", right, ..]) if left == name => is_name(right),
        ("=", _) => is_product(&value),
        _ => true,
    }
}

/// Names in capitals are taken for constants.
fn varies(value: &[&str]) -> bool {
    value.iter().any(|word| is_name(word) && word.contains(char::is_lowercase))
}

fn is_product(value: &[&str]) -> bool {
    let is_operand =
        |word: &str| word.ends_with(|c: char| c.is_alphanumeric() || "_)]".contains(c));
    let multiplies = value.windows(2).any(|pair| is_operand(pair[0]) && pair[1] == "*");
    multiplies && varies(value) && !value.contains(&"/") && !value.contains(&"sizeof")
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

/// Without comments and the insides of literals.
fn tokens(source: &str) -> Vec<Token<'_>> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut tokens, mut line, mut rest) = (Vec::new(), 1, source);
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| rest[2..].find(end).map_or(rest.len(), |at| at + 2 + end.len());
        let (length, is_token) = match first {
            '/' if rest.starts_with("//") => (through("\n"), false),
            '/' if rest.starts_with("/*") => (through("*/"), false),
            '"' | '\'' => (literal_length(rest, first), false),
            _ if is_word(first) => (rest.find(|c| !is_word(c)).unwrap_or(rest.len()), true),
            _ => {
                let pair = PAIRS.iter().find(|pair| rest.starts_with(**pair));
                (pair.map_or(first.len_utf8(), |pair| pair.len()), !first.is_whitespace())
            }
        };
        let (text, later) = rest.split_at(length);
        if is_token {
            tokens.push(Token { text, line });
        }
        line += text.matches('\n').count();
        rest = later;
    }
    tokens
}

fn literal_length(text: &str, quote: char) -> usize {
    let mut characters = text.char_indices().skip(1);
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            _ if character == quote || character == '\n' => return at + 1,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::findings;

    #[test]
    fn a_long_that_grows_is_found_once_at_its_line() {
        for source in [
            "long sum = 0;\nfor (;;) sum += i; sum += j;",
            "unsigned long int f = 1;\nf *= i;",
            "long a, b = 2;\nb = b + x[i];",
            "typedef long big; big n;\nn = rows * columns;",
            "long f(long n) {\nn <<= 1; }",
            "long fact(int n) {\nreturn n < 2 ? 1 : n * fact(n - 1); }",
            "long a, b;\nlong next = a + b;",
            "long sums[2][2];\nsums[0][k[1]] += i;",
            "/* long\n */ x = (long)a * b;",
            "\nMPI_Reduce(a, b, 1, MPI_LONG, MPI_SUM, 0, c);",
            "\nlong micros = t.tv_sec * 1000000 + t.tv_usec;",
        ] {
            let lines: Vec<_> = findings(source).into_iter().map(|(line, _)| line).collect();
            assert_eq!(lines, [2], "{source}");
        }
    }

    #[test]
    fn ordinary_uses_are_left_alone() {
        for source in [
            "long long sum = 0; sum += i; long double d = 1; d *= 2;",
            "long unsigned long sum; sum += i;",
            "for (long i = 0; i < n; i += step) count++;",
            "long id = (long)argument; long hits = 0; hits += 1; hits = hits + 1;",
            "long *p = malloc(sizeof(long) * n * m); long first = a[i * n];",
            "long steps = 100 * N; long low = rank * n / size; long v = *p;",
            "void f(long sum) {} void g(void) { double sum; sum += x; }",
            "puts(\"long s; s += i;\"); // long s; s += i;",
            "long f(void); int g(int n) { return n * n; }",
            "long n = atol(*++argv);",
            "MPI_Send(&x, 1, MPI_LONG, 0, 0, c);",
            "long é = '\\",
        ] {
            assert_eq!(findings(source), [], "{source}");
        }
    }
}
