fn digit_sum(number: u64) -> u64 {
    if number == 0 { 0 } else { number % 10 + digit_sum(number / 10) }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let last: u64 = std::io::read_to_string(std::io::stdin())?.trim().parse()?;
    println!("{}", (1..=last).map(digit_sum).sum::<u64>());
    Ok(())
}
