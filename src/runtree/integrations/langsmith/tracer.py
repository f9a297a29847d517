"""The handler that sends runs to LangSmith."""

from functools import partial
from typing import Any
from uuid import UUID

from runtree.core.audience import Audience
from runtree.core.span import Span
from runtree.export.exporter import Exporter, Route
from runtree.export.langsmith import Account
from runtree.integrations.langsmith import configuration, nesting, places, sdk
from runtree.integrations.langsmith.places import Destination, Place
from runtree.model import sampling, variables
from runtree.model.feedback import Feedback
from runtree.model.options import check_text, shown
from runtree.wire.langsmith import encode_feedback


class LangSmithTracer(Exporter):
    """Sends runs to LangSmith in the background. What is not given comes from the LANGSMITH_ variables.

    `example_id` ties each root to a dataset's example. A `langsmith.Client` stands in for `endpoint`
    and `api_key`, and its anonymizer, hiding and sampling apply. Runs that LangSmith's own SDK is
    sending to the same endpoint are left to it.
    """

    _runtree_nests_with_sdk = True

    def __init__(
        self,
        *,
        project_name: str | None = None,
        example_id: str | UUID | None = None,
        endpoint: str | None = None,
        api_key: str | None = None,
        client: Any = None,
    ) -> None:
        self.project_name = None if project_name is None else check_text("project_name", project_name)
        self.example_id = None if example_id is None else _check_example_id(example_id)
        self._client = None if client is None else _check_client(client, endpoint, api_key)
        self._read_environment(endpoint, api_key)
        self._check_account(self._destination.account)
        super().__init__(self._route)
        nesting.install()

    def __reduce__(self) -> tuple[Any, ...]:
        account = self._destination.account
        where = {"endpoint": account.endpoint, "api_key": account.api_key}
        options = {"client": self._client} if self._client else where
        return partial(type(self), project_name=self.project_name, example_id=self.example_id, **options), ()

    def _read_environment(self, endpoint: str | None = None, api_key: str | None = None) -> None:
        self._configuration = settings = configuration.read()
        # LANGSMITH_PROJECT is the more specific of the two.
        self._overruled_project = variables.text("RUNTREE_PROJECT") if settings.project else None
        if self._client is not None:
            self._destination = self._destination_of([self._client])
        else:
            account = configuration.read_account(endpoint, api_key)
            self._destination = Destination(account, settings.hiders, settings.sample_rate, settings.revision)
        self._route = Place(self._destination, configuration.DEFAULT_PROJECT, None, is_sampled=True)

    def _check_account(self, account: Account) -> None:
        if configuration.lacks_key(account):
            raise ValueError("LangSmithTracer has no API key; pass api_key=, or set LANGSMITH_API_KEY")

    def _destination_of(self, clients: list[sdk.Client]) -> Destination:
        """The first client's account, behind the hiding of them all."""
        settings = self._configuration
        hiders = sum(map(sdk.hiders_of, clients), settings.hiders)
        return Destination(
            sdk.account_of(clients[0]), hiders, sdk.sample_rate_of(clients[0]), settings.revision
        )

    def _route_for(self, span: Span) -> Route | None:
        return self._place(span, self._destination)

    def _place(self, span: Span, destination: Destination) -> Place | None:
        if len(span.audience.handlers) > 1 and self._gives_way(span.audience, destination):
            return None
        if sdk.run_trees is not None and nesting.is_sent_by_sdk(span, destination.account.address):
            return None
        place = places.place(span, destination, self._project(span.state.project), self.example_id)
        return place if place.is_sampled else None

    def _project(self, named: str | None) -> str:
        """`named` is what `tracing`, `configure` or RUNTREE_PROJECT says."""
        return (
            self.project_name
            or sdk.project()
            or (named != self._overruled_project and named)
            or self._configuration.project
            or configuration.DEFAULT_PROJECT
        )

    def _runtree_project_in(self, workspace: object, audience: Audience) -> str | None:
        """Where it would put a root, if it sends to that workspace."""
        if workspace != self._destination.workspace:
            return None
        return audience.redactor.name(self._project(audience.project))

    def _gives_way(self, audience: Audience, destination: Destination) -> bool:
        """A workspace takes each run once, so of several tracers the one that was attached last sends it."""
        for handler in reversed(audience.handlers):
            if handler is self:
                break
            if (
                isinstance(handler, LangSmithTracer)
                and handler._destination.workspace == destination.workspace
            ):
                return True
        return False

    def _runtree_feedback(self, feedback: Feedback, audience: Audience) -> bool:
        return self._queue_feedback(feedback, audience, self._destination)

    def _queue_feedback(self, feedback: Feedback, audience: Audience, destination: Destination) -> bool:
        if not self._gives_way(audience, destination):
            project = audience.redactor.name(self._project(audience.project))
            # A root's id tells whether its trace was kept. Any other run's does not.
            run_id, rate = feedback.run_id, destination.sample_rate
            is_kept = places.keeps(run_id, rate) and sampling.keeps(run_id, audience.sample_rate)
            destination.delivery.batcher.add_item(encode_feedback(feedback, project, expects_run=is_kept))
        return True


def _check_example_id(example_id: object) -> str:
    try:
        return str(UUID(str(example_id)))
    except ValueError:
        raise ValueError(f"example_id={shown(example_id)} is no UUID; pass a dataset example's id") from None


def _check_client(client: object, endpoint: object, api_key: object) -> sdk.Client:
    if not sdk.is_client(client):
        raise TypeError(f"client={shown(client)} is not allowed; pass a langsmith.Client")
    if endpoint is not None or api_key is not None:
        raise TypeError("a client has its own endpoint and key; pass client=, or endpoint= and api_key=")
    if option := sdk.unsupported_option(client):
        raise ValueError(f"runtree cannot follow a client with {option}; pass a client without it")
    return client
