"""What counts as a definition in C++ source."""

import pytest

from bot.sources.cpp import function_definitions, gtest_definitions


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("template <class T>\n__global__ void __launch_bounds__(256)\nk(T* a) {}", [(3, "")]),
        ("namespace EXPORT a { namespace b::c {\nvoid k() {} } }", [(2, "a::b::c")]),
        ("namespace a { struct S : B<int> { void k() const {} }; }", [(1, "a::S")]),
        ("namespace a { void f() { if (x) {} } }\nvoid b::k(int) {}", [(2, "b")]),
        ('extern "C" { __global__ void k() {} }', [(1, "")]),
        ("void k(int);\nvoid f() { k<<<1, 1>>>(0); if (k(1)) {} }", []),
        ('// void k() {}\n#define M \\\n void k() {}\nauto s = R"(\nvoid k() {})";', []),
        ("void task() {}\nvoid f(int n = k(1)) {}", []),
    ],
)
def test_only_a_function_with_a_body_is_defined(source, found):
    definitions = function_definitions(source, "k")
    assert [(each.line, "::".join(each.scope)) for each in definitions] == found


@pytest.mark.parametrize(
    ("test", "lines"),
    [("Sort.Stable", [2]), ("Small/Sort/0.Stable/2", [2]), ("Sort.Stab", []), ("So.Stable", [])],
)
def test_a_test_is_found_by_the_name_that_is_printed(test, lines):
    definitions = gtest_definitions("\nTYPED_TEST_P(Sort,\n  Stable) {}", test)
    assert [each.line for each in definitions] == lines
