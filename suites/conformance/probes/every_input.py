"""The probes of `approximations` on all 2³² inputs. They take minutes, so they run only through EXTRA_PROBES."""

from probes import approximations
from registry import add

FRACTIONS = 1 << 23


def instruction(rng, body):
    yield from approximations.instruction(rng, body, FRACTIONS)


def function(rng, name):
    yield from approximations.function(rng, name, FRACTIONS)


for name, body in approximations.INSTRUCTIONS.items():
    add(name, instruction, body)
for name in "expf logf sinf tanhf erff powf".split():
    add(name, function, name)
