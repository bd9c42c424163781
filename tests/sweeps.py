"""The workers' sweeps, run by the test itself."""

from sgm_site.sweeps import SWEEPS


def _running(*names):
    def run():
        for name in names:
            SWEEPS[name].run()

    return run


run_uploads = _running("uploads")
erase_expired = _running("expiry", "proposals")
tend_health = _running("usage", "missed queries")
seal_events = _running("seals")
drop_old_events = _running("old events")
end_connections = _running("expired codes", "connections", "clients")
forget_submissions = _running("forms")
