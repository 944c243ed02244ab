"""User-facing exceptions. Each message names the cause and how to fix it."""

from kge.terms import Usage


class KgeError(Exception):
    """Base class of every exception that kge raises deliberately."""


class ConfigError(KgeError):
    """An option, a preset or a configuration file is not valid."""


class InputError(KgeError):
    """An input cannot be opened, or cannot be read to its end."""


class UnknownFormatError(InputError):
    """An input is not in any supported entity format."""


class RunError(KgeError):
    """A run directory is in use, belongs to another job, or cannot be written."""


class DecisionError(KgeError):
    """A review decision violates a rule, or conflicts with another decision."""


class ExportError(KgeError):
    """An export would be empty or unsafe, so nothing is written."""


class OutputError(ConfigError, ExportError):
    """Writing an output path would destroy a file, or give it a misleading suffix."""


class SourceUnavailableError(KgeError):
    """A source cannot start, so the run does not begin."""


class CallError(KgeError):
    """A call to a model or a service failed. The run continues, and retries it on resume."""

    def __init__(
        self,
        reason: str,
        *,
        transient: bool = True,
        about_question: bool = False,
        retry_after: float | None = None,
        usage: Usage | None = None,
        status_code: int | None = None,
        service_unavailable: bool = False,
        hint: str | None = None,
    ) -> None:
        """Describe the failure.

        Args:
            reason: A short, fixed text that is counted and stored. It must not contain a
                response body or an API key.
            transient: Whether a retry may succeed.
            about_question: Whether the failure is specific to this question. The call is then not
                retried, and does not count toward the circuit breaker.
            retry_after: Seconds to wait before any further call to the service.
            usage: The requests, tokens and cost that the failed call consumed.
            status_code: The HTTP status, if the service sent one.
            service_unavailable: Whether the service is unreachable or denies access, which
                stops a run if it happens while the source starts.
            hint: How to fix the failure, shown by `kge doctor`.
        """
        super().__init__(reason)
        self.transient = transient and not about_question
        self.about_question = about_question
        self.retry_after = retry_after
        self.usage = usage
        self.status_code = status_code
        self.service_unavailable = service_unavailable
        self.hint = hint
