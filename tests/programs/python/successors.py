"""Callers that take the addresses of dead ones, each running long enough to be remembered.

The caller even_N calls only spin_even, and odd_N only spin_odd. Half of them are new functions, and
half are one function whose code is replaced. Prints how many took the address of the one before.
"""

import time


def spin_even():
    for _ in range(2000):
        pass


def spin_odd():
    for _ in range(2000):
        pass


def pattern(spin):
    spin()


def serve(caller, spin):
    end = time.thread_time() + 0.02
    while time.thread_time() < end:
        caller(spin)


def lasting(spin):
    pass


def main():
    addresses = []
    for number in range(24):
        name = f"{('even', 'odd_')[number % 2]}_{number:02}"
        both = {"co_qualname": name} if hasattr(pattern.__code__, "co_qualname") else {}
        code = pattern.__code__.replace(co_name=name, **both)
        addresses.append(id(code))
        caller = type(pattern)(code, globals()) if number < 12 else lasting
        caller.__code__ = code
        serve(caller, spin_odd if number % 2 else spin_even)
        lasting.__code__ = pattern.__code__
        del caller, code
    print(sum(one == other for one, other in zip(addresses, addresses[1:])))


main()
