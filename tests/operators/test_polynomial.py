import pytest

from opscope.ir import Value
from opscope.ir.text import short_number
from opscope.operators import Polynomial, value_bytes


def test_sums_and_products_are_expanded():
    total = Polynomial.of("past + seq") * Polynomial.of("2*seq") + 3
    assert total.terms == {("past", "seq"): 2, ("seq", "seq"): 2, (): 3}
    assert total.evaluate({"past": 10, "seq": 4}) == 115
    assert total.evaluate({"seq": 4}) is None
    assert str(total) == "2 × past × seq + 2 × seq² + 3"


def test_it_is_a_value():
    one = Polynomial.of("n + 1") - Polynomial.of("n")
    one.terms.clear()
    assert one == 1
    assert len({one, Polynomial(1), Polynomial.of(1)}) == 1


@pytest.mark.parametrize(
    ("dim", "size"),
    [
        ("floor(n/2 - 1/2) + 1", 4),
        ("((n - 1)//2) + 1", 4),
        ("2*(n/2)", 7),
        ("n/2 + 1/2", 4),
        ("ceiling(n/2)*n**2", 196),
        ("Max(1, n - 9) + T.min(n, 3)", 4),
        ("Mod(n, 4) + n % 2", 4),
        ("n - n", 0),
        ("n/2", None),
        ("n // 0", None),
        ("floor(n, n)", None),
        ("unknown(n)", None),
        ("__import__('os').getpid()", None),
        ("n**n**n**n", None),
        ("(((((((n**8)**8)**8)**8)**8)**8)**8)**8", None),
        ("(" * 140 + "n" + ")" * 140, 7),
        ("-" * 298 + "n", 7),
        ("n+" * 1000 + "n", None),
    ],
)
def test_expressions_are_evaluated_and_never_run(dim, size):
    assert Polynomial.of(dim).evaluate({"n": 7}) == size


@pytest.mark.parametrize("name", ["batch size", "input.1", "serving_default:0", "in", "größe", "1st"])
def test_any_name_is_a_symbol(name):
    assert Polynomial.of(name).evaluate({name: 3}) == 3


@pytest.mark.parametrize(
    ("number", "text"), [(4096, "4096"), (45_088_768, "45.1M"), (999_499, "999K"), (999_500, "1M")]
)
def test_short_numbers(number, text):
    assert short_number(number) == text


@pytest.mark.parametrize(
    ("dtype", "shape", "size"),
    [
        ("float32", (2, "n"), 24),
        ("bfloat16", (), 2),
        ("float8_e4m3fn", (5,), 5),
        ("bool", (5,), 5),
        ("complex64", (2,), 16),
        ("int4", (5,), 3),
        ("uint4", ("n", 3), 5),
        ("float4_e2m1fn_x2", (4,), 4),
        ("float32x4", (2,), 32),
        ("ggml_q4_0", (2, 32), 36),
        ("float32", (0, 7), 0),
    ],
)
def test_bytes(dtype, shape, size):
    assert value_bytes(Value("x", dtype, shape)).evaluate({"n": 3}) == size


@pytest.mark.parametrize(
    ("dtype", "shape"), [("string", (2,)), ("", (2,)), ("int8", None), ("int8", (None,)), ("int8", (-1,))]
)
def test_unknown_bytes(dtype, shape):
    assert value_bytes(Value("x", dtype, shape)) is None


def test_a_tuple_has_the_bytes_of_its_members():
    pair = Value(type="pair", fields=[Value("", "int8", (3,)), Value("", "int32", ("n",))])
    assert value_bytes(Value(type="nested", fields=[pair, pair])).terms == {(): 6, ("n",): 8}
