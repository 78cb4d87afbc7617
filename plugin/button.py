"""The engine as a shell starts it: `python -I -m priorplan.plugin.button plan|harvest`, with the shell on its pipes."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..adapters.link.channel import Pipes

if TYPE_CHECKING:
    from .clinic.sitting import Sitting


def _sitting(pipes: Pipes, folder: Path) -> "Sitting":
    from ..adapters.link.system import LinkedSystem
    from .clinic.site import Site
    from .clinic.sitting import Sitting

    site = Site.open(folder)
    system = LinkedSystem(pipes, site.records)
    return Sitting(system, site.models, system.measure, site, system.records)


def main(task: str) -> None:
    pipes, site = Pipes.inherited(), Path(os.environ["PRIORPLAN_SITE"])
    if task == "plan":
        pipes.send_ahead("hello", "plan", "structures")  # the planning system reads while Python imports
    from .window import frame

    application = frame.application(site)
    if task == "plan":
        window = frame.PlannerWindow(lambda: _sitting(pipes, site))
    else:
        from .window.harvesting import HarvestWindow

        window = HarvestWindow(pipes)
    window.close_when(lambda: pipes.is_abandoned)
    window.show()
    application.exec()
    pipes.close()


if __name__ == "__main__":
    main(sys.argv[1])
