"""Prints the sum of all the digits of the numbers from 1 to n."""


def digit_sum(number: int) -> int:
    """Adds up the decimal digits of one number."""
    return sum(map(int, str(number)))


print(sum(map(digit_sum, range(1, int(input()) + 1))))
