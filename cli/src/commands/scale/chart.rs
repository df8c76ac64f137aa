//! The speed-up curve, beside the ideal one, on axes that double at each step.

use super::Point;

const LEFT: f64 = 60.0;
const TOP: f64 = 50.0;
const WIDTH: f64 = 540.0;
const HEIGHT: f64 = 360.0;

pub fn svg(title: &str, unit: &str, points: &[Point]) -> String {
    let title = title.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let counts = || points.iter().map(|point| f64::from(point.count));
    let span = |values: Vec<f64>| {
        let low = values.iter().copied().fold(f64::MAX, f64::min).log2().floor();
        (low, values.iter().copied().fold(0.0, f64::max).log2().ceil().max(low + 1.0))
    };
    let across = span(counts().collect());
    let up = span(counts().chain(points.iter().map(|point| point.speed_up)).collect());
    let x = |count: f64| LEFT + WIDTH * (count.log2() - across.0) / (across.1 - across.0);
    let y = |speed_up: f64| TOP + HEIGHT * (up.1 - speed_up.log2()) / (up.1 - up.0);
    let (right, bottom) = (LEFT + WIDTH, TOP + HEIGHT);

    let mut parts = vec![
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 470" font-family="sans-serif" font-size="13">"#.to_owned(),
        format!(r#"<title>{title}</title><rect width="640" height="470" fill="white"/>"#),
        format!(r#"<text x="{LEFT}" y="28" font-size="17">{title}</text>"#),
        format!(r#"<text x="330" y="455" text-anchor="middle">{unit} (the dashed line is the ideal)</text>"#),
    ];
    let levels = std::iter::successors(Some(up.0.exp2()), |level| Some(level * 2.0));
    for level in levels.take_while(|level| level.log2() <= up.1).take(64) {
        let at = y(level);
        parts.push(format!(r##"<path d="M{LEFT} {at:.1}H{right}" stroke="#ddd"/>"##));
        parts.push(format!(r#"<text x="52" y="{:.1}" text-anchor="end">{level}</text>"#, at + 4.0));
    }
    let line = |of: &dyn Fn(&Point) -> f64| {
        let corner = |point: &Point| format!("{:.1},{:.1}", x(point.count.into()), y(of(point)));
        points.iter().map(corner).collect::<Vec<_>>().join(" ")
    };
    let (ideal, real) = (line(&|point| point.count.into()), line(&|point| point.speed_up));
    parts.push(format!(
        r##"<polyline points="{ideal}" fill="none" stroke="#777" stroke-dasharray="6 4"/>"##
    ));
    parts.push(format!(
        r##"<polyline points="{real}" fill="none" stroke="#0b5cad" stroke-width="2.5"/>"##
    ));
    for Point { count, speed_up, .. } in points {
        let (x, y) = (x((*count).into()), y(*speed_up));
        parts.push(format!(r##"<circle cx="{x:.1}" cy="{y:.1}" r="4" fill="#0b5cad"/>"##));
        parts.push(format!(r#"<text x="{:.1}" y="{:.1}">{speed_up:.1}</text>"#, x + 7.0, y + 16.0));
        parts.push(format!(
            r#"<text x="{x:.1}" y="{}" text-anchor="middle">{count}</text>"#,
            bottom + 22.0
        ));
    }
    parts.join("\n") + "\n</svg>\n"
}
