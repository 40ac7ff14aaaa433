"""Why the probe would not, or could not, do something."""


class ProbeFaultError(Exception):
    """Carries a short `code` for programs and a message that tells the operator what to do."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
