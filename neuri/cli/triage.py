"""`neuri triage`: finishes the suspects that a campaign has left."""

from neuri.cli.campaign_options import DeviceOption, FailOnFindingFlag, SuppressOption, TimeOption
from neuri.cli.conclusion import conclude
from neuri.cli.next_steps import print_next_steps
from neuri.cli.output import JsonFlag, RulesOption, out, print_json
from neuri.cli.results import Campaign
from neuri.cli.watching import WatchOption
from neuri.options import checked


def triage(
    folder: Campaign,
    time: TimeOption = None,
    device: DeviceOption = None,
    watch: WatchOption = None,
    rules: RulesOption = None,
    suppress: SuppressOption = None,
    fail_on_finding: FailOnFindingFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Finish the suspects that wait, without searching.

    --device, --watch, --rules and --suppress are those of the campaign's latest run, unless given.
    """
    from neuri.cli import status_view
    from neuri.cli.watch import TriageWatcher
    from neuri.fuzz.backlog import triage_backlog

    flags = {"time": time, "device": device, "watch": watch, "rules": rules, "suppress": suppress}
    with TriageWatcher() as watcher:
        status = triage_backlog(folder, checked(flags), watcher)
    if as_json:
        print_json(status_view.as_json(status, running=False))
    else:
        out.print(f"Findings: {status_view.findings(status)}.\n")
        print_next_steps(status, folder)
    conclude(status, folder, fail_on_finding)
