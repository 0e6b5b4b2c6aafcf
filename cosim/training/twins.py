"""What a link policy is charged, beside a twin run that has the same noise and takes every link."""

from cosim_protocol.arrays import Floats


def lost_m(errors_m: Floats) -> Floats:
    """What runs 1.. add to the error of run 0, in expectation. `errors_m` is (T, R, N, 2).

    An error is e + d: that of run 0, plus the gap between the two estimates. Run 0 has used all
    that went into d, so the direction of e is independent of it, and is averaged out.
    """
    points = errors_m @ (1, 1j)
    best, gap = points[:, :1], points[:, 1:] - points[:, :1]
    lost: Floats = sum(abs(gap + best * 1j**turn) for turn in range(4)) / 4 - abs(best)
    return lost
