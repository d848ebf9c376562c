"""Lists what the engine may ask of the program that runs it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.messages import Json, objects
from mcp_gateway.core.processed import Processed

if TYPE_CHECKING:
    from mcp_gateway.engine.write_back.decision import Permissions

T = TypeVar("T")


class Services:
    """The engine's way out, for one call. Any method may block.

    The defaults suit a program that has no connection. The proxy's lead back to its event loop.
    """

    def check_cancelled(self) -> None:
        """Raise if the result is no longer wanted. Long work calls this now and then."""

    def report_progress(self, message: str) -> None:
        """Tell the agent of a step that is known to be slow."""

    def run_jobs(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Run jobs that each need a worker process. One may be stopped and begun again."""
        return [job() for job in jobs]

    def run_job(self, job: Callable[[], T]) -> T:
        """Run one such job."""
        return self.run_jobs([job])[0]

    def check_file_access(self, server: str) -> None:
        """Raise RefusedError if the caller may no longer read the files that this server sent."""

    def find_tools(self, name: object) -> list[Json]:
        """Fetch the definitions that are listed under a name. Raises GatewayError."""
        return [
            each for each in objects(self.list_tools().get("tools")) if each.get("name") == name
        ]

    def list_tools(self) -> Json:
        """Fetch the result of `tools/list`. Raises GatewayError."""
        return {}

    def read_resource(self, uri: str) -> Processed:
        """Fetch the masked response to `resources/read`. Raises GatewayError."""
        raise GatewayError("There is no server to ask.")

    def load_permissions(self) -> "Permissions | None":
        """Read which credentials the server may receive, if the settings can say."""
        return None
