from tests.support.chat import environment, workspace

__all__ = ["environment", "workspace"]
