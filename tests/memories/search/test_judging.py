import pytest

from memories.search.judging import LEGIBLE, LIKELY, SURE, Earlier, judge
from tests.memories.prepared import GRANITE, MINILM, encoder


@pytest.fixture(params=[GRANITE, MINILM])
def verdict(request):
    model = encoder(request.param)

    def of(older, newer):
        [[old, *_], [new, *_]] = model.encode_memories([older, newer])
        is_legible = model.calibration.legibility(new.vector) >= LEGIBLE
        [found] = judge(
            newer, [Earlier(older, model.calibration.of_note(old.vector @ new.vector) if is_legible else None)]
        )
        return found

    return of


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("Stand-up is at 9:30.", "Stand-up is at 10:30."),
        ("Stand-up is at 9:30.", "Update: stand-up has moved to 10:30."),
        ("The retainer covers 20 hours a month.", "The retainer covers 30 hours a month."),
        ("The weekly report goes out on Tuesdays.", "The weekly report now goes out on Thursdays."),
        ("Interns may use the lab at night.", "Interns may not use the lab at night."),
        ("Alice lives in Berlin.", "Alice now lives in Lisbon."),
        ("The launch is on 3 May.", "The launch is on 17 May."),
        ("The discount for resellers is 10%.", "The discount for resellers is 15%."),
        ("The freezer must stay at -18 degrees.", "The freezer must stay at 18 degrees."),
        ("The fee is $40.", "The fee is €40."),
        ("Alert when free disk is < 10 GB.", "Alert when free disk is > 10 GB."),
        ("Jobs must use the blue cluster, not the green.", "Jobs must not use the blue cluster, the green."),
        ("Der Kurs beginnt um 9 Uhr.", "Der Kurs beginnt um 11 Uhr."),
        ("会议室最多容纳12人", "会议室最多容纳20人"),
    ],
)
def test_sure_changes(verdict, older, newer):
    assert verdict(older, newer) == ("changes", SURE)


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("Noor owns the billing service.", "Pavel owns the billing service."),
        ("50 seats are licensed.", "80 seats are licensed."),
        ("Deploys go through Jenkins.", "Deploys go through Buildkite."),
        ("Alice prefers tea.", "Alice prefers coffee."),
        ("The primary is in Oslo and the replica is in Riga.", "The primary is in Riga and the replica is in Oslo."),
        (
            "Exports of customer data may be shared with outside vendors when they ask for them in writing.",
            "It is forbidden to hand exports of customer data to external vendors, even if they ask in writing.",
        ),
        (
            "On release day we run the database migrations first, and then restart all of the web servers.",
            "On release day we restart all of the web servers first, and then run the database migrations.",
        ),
        ("Maria is allergic to peanuts", "Maria is allergic to penicillin"),
        ("The orders service calls the inventory service", "The inventory service calls the orders service"),
        ("客户对虾过敏", "客户对蟹过敏"),
    ],
)
def test_where_both_may_hold_a_change_is_only_suspected(verdict, older, newer):
    relation, confidence = verdict(older, newer)
    assert relation == "changes" and confidence <= LIKELY


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("Stand-up is at 9:30.", "stand-up is at 9:30"),
        ("Release notes go out on Thursdays.", "We publish the release notes every Thursday."),
        ("Stand-up is at 9:30.", "The daily stand-up starts at 9:30."),
        ("A long note. " * 100, "A long note. " * 100),
    ],
)
def test_restatements(verdict, older, newer):
    assert verdict(older, newer) == ("restates", SURE)


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("The staging database is in Oslo.", "The production database is in Riga."),
        ("The staging database is in Oslo.", "The production database is in Oslo."),
        ("The weekly traffic report now goes out on Thursdays.", "Release notes go out on Thursdays"),
        ("The nightly backup starts at 2:00.", "The search reindex starts at 2:00."),
        ("The 2025 travel budget is 40,000 euros.", "The 2025 hiring budget is 90,000 euros."),
        ("Invoice 12 was paid.", "Invoice 13 was paid."),
        ("ERR_41 means that the disk is full.", "ERR_42 means that the disk is slow."),
        ("Noor owns the billing service.", "Pavel owns the search service."),
        ("Alice prefers trains.", "Bob prefers trains."),
        ("Stocktake on 3 May: 412 pallets counted.", "Stocktake on 7 June: 398 pallets counted."),
        ("Reverted PR #812 because it broke the build", "Reverted PR #845 because it doubled memory use"),
        ("The nightly backup failed on 4 May", "The nightly backup failed on 9 May"),
        ("Deployed the shop as version 1.2", "Deployed the shop as version 1.3"),
        ("Release note 3", "Release note 4"),
        ("Node 20 is supported", "Node 22 is supported"),
        ("The limit of tier 1 is 100", "The limit of tier 2 is 100"),
        ("Ana speaks Dutch", "Ana now also speaks Greek"),
        ("The printer jams.", "Our cat sleeps on the radiator."),
        ("A long note. " * 100 + "Yes.", "A long note. " * 100 + "No."),
        ("1 " * 400, "1 1 x " * 150),
        ("👍", "👎"),
    ],
)
def test_other_things_are_neither_marked_nor_taken_for_duplicates(verdict, older, newer):
    found = verdict(older, newer)
    assert not found or found.confidence < SURE


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("Request timeout is 60 seconds", "Request timeout is 1 minute"),
        ("Request timeout is 60s", "Request timeout is 1m"),
        ("The cap is 1,000 rows", "The cap is 1000 rows"),
        ("The cap is 2 GiB", "The cap is 2048 MiB"),
        ("Stand-up is at 09:00", "Stand-up is at 9"),
        ("Stand-up is at 14:00", "Stand-up is at 2 pm"),
        ("The sampling rate is 0.5", "The sampling rate is 50%"),
        ("The launch is on 2026-03-01", "The launch is on 1/3/2026"),
        ("A sprint is three weeks", "A sprint is 3 weeks"),
    ],
)
def test_a_value_in_other_units_is_no_sure_change(verdict, older, newer):
    assert verdict(older, newer) != ("changes", SURE)
