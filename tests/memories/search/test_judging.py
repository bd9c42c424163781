import pytest

from memories.search.judging import Earlier, judge
from tests.memories.prepared import encoder


def verdict(older, newer):
    [[old, *_], [new, *_]] = encoder().encode_memories([older, newer])
    [found] = judge(newer, [Earlier(older, encoder().calibration.of_note(float(old.vector @ new.vector)))])
    return found.relation if found and found.confidence >= 0.6 else None


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("Stand-up is at 9:30.", "Stand-up is at 10:30."),
        ("Stand-up is at 9:30.", "Update: stand-up has moved to 10:30."),
        ("The retainer covers 20 hours a month.", "The retainer covers 30 hours a month."),
        ("Noor owns the billing service.", "Pavel owns the billing service."),
        ("The weekly report goes out on Tuesdays.", "The weekly report now goes out on Thursdays."),
        ("50 seats are licensed.", "80 seats are licensed."),
        ("Interns may use the lab at night.", "Interns may not use the lab at night."),
        ("Deploys go through Jenkins.", "Deploys go through Buildkite."),
        ("Alice lives in Berlin.", "Alice now lives in Lisbon."),
        ("Alice prefers tea.", "Alice prefers coffee."),
        ("The launch is on 3 May.", "The launch is on 17 May."),
        ("The discount for resellers is 10%.", "The discount for resellers is 15%."),
        ("The freezer must stay at -18 degrees.", "The freezer must stay at 18 degrees."),
        ("The fee is $40.", "The fee is €40."),
        ("The primary is in Oslo and the replica is in Riga.", "The primary is in Riga and the replica is in Oslo."),
        ("Alert when free disk is < 10 GB.", "Alert when free disk is > 10 GB."),
        ("Jobs must use the blue cluster, not the green.", "Jobs must not use the blue cluster, the green."),
        (
            "Exports of customer data may be shared with outside vendors when they ask for them in writing.",
            "It is forbidden to hand exports of customer data to external vendors, even if they ask in writing.",
        ),
        (
            "On release day we run the database migrations first, and then restart all of the web servers.",
            "On release day we restart all of the web servers first, and then run the database migrations.",
        ),
        ("Der Kurs beginnt um 9 Uhr.", "Der Kurs beginnt um 11 Uhr."),
        ("会议室最多容纳12人", "会议室最多容纳20人"),
    ],
)
def test_changes(older, newer):
    assert verdict(older, newer) == "changes"


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("Stand-up is at 9:30.", "stand-up is at 9:30"),
        ("Release notes go out on Thursdays.", "We publish the release notes every Thursday."),
        ("Stand-up is at 9:30.", "The daily stand-up starts at 9:30."),
        ("A long note. " * 100, "A long note. " * 100),
    ],
)
def test_restatements(older, newer):
    assert verdict(older, newer) == "restates"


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
        ("The printer jams.", "Our cat sleeps on the radiator."),
        ("A long note. " * 100 + "Yes.", "A long note. " * 100 + "No."),
        ("1 " * 400, "1 1 x " * 150),
        ("👍", "👎"),
    ],
)
def test_other_things(older, newer):
    assert verdict(older, newer) is None
