"""Options reach the extension as its own types, so a slip in this package cannot pass for a default."""

import pytest

import oneproj

KINDS = [oneproj.ConstrainedClassifier, oneproj.ShapeClassifier, oneproj.MetricLearner]


def with_more(monkeypatch, kind, method, more):
    original = getattr(kind, method)
    monkeypatch.setattr(kind, method, lambda *arguments: original(*arguments) | more)
    return kind()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("call", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("method", "more", "name"),
    [
        ("_options", {"l3": None}, "l3"),
        ("_settings", {"tolerance": 1e-3}, "tolerance"),
        ("_settings", {"constants": {"smoothest": 1.0}}, "constants.smoothest"),
    ],
)
def test_an_unknown_option_is_an_error(monkeypatch, blobs, kind, call, method, more, name):
    X, y = blobs
    with pytest.raises(TypeError, match=f'no option called "{name}"'):
        getattr(with_more(monkeypatch, kind, method, more), call)(X, y == 1)


@pytest.mark.parametrize("more", [{"tol": "1e-3"}, {"steps": 2.5}])
def test_an_option_of_another_type_is_an_error(monkeypatch, blobs, more):
    X, y = blobs
    with pytest.raises(TypeError):
        with_more(monkeypatch, KINDS[0], "_settings", more).fit(X, y == 1)
