"""The checks that a call adds."""

from ...options import Options
from ..steps import Step


def steps(options: Options) -> list[Step]:
    return [Step("insert-runtime-checks", "checks", unless=("#mlirlab.checked",))] if options.checked else []
