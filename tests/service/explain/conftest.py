from tests.support.explain import cache, explain

__all__ = ["cache", "explain"]
