"""The marks that stand where pictures were left out."""

from mcp_gateway.engine.documents.jobs import View


class Pictures:
    """Numbers a file's pictures from 1. One that appears again keeps its number."""

    def __init__(self) -> None:
        self._numbers: dict[View, int] = {}

    @property
    def views(self) -> list[View]:
        return list(self._numbers)

    def number(self, view: View) -> int:
        return self._numbers.setdefault(view, len(self._numbers) + 1)

    def mark(self, view: View, description: str = "") -> str:
        description = f": {' '.join(description.split())}" if description.strip() else ""
        return f"[picture {self.number(view)} left out{description}]"
