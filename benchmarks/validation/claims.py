"""Every rate that a reader is told. To add one, name it here and observe it in an experiment."""

from validation.engine import Claim


def covers(name: str) -> Claim:
    """A 95% interval or bound holds the truth in at least 93% of runs."""
    return Claim(name, 0.95, under=0.02)


def at_most(rate: float | None, name: str) -> Claim:
    return Claim(name, rate, over=0)


def power(name: str) -> Claim:
    """Each run states its own. On average it is within 5 points of the measured one."""
    return Claim(name, under=0.05, over=0.05)


def least_power(name: str) -> Claim:
    """The same, for a forecast that is given as "at least"."""
    return Claim(name, under=0.05)


# Intervals and bounds
GAP = covers("accuracy: the interval holds the gap")
MARKET = covers("market model: the interval holds the difference")
SHARE = covers("dilution: the interval holds the share")
LIST_SHARE = covers("sequential: a flag's interval holds the share")
SURPLUS = covers("surplus: the interval holds the median")
HARM = covers("content: the bound holds the harmful rate")
WHEN = covers("changes: the interval holds the round")
HOW_MUCH = covers("changes: the interval holds the size")

# Power
DETECTABLE = Claim("changes: a gap of the detectable size is found", 0.8, under=0.05)
ACCURACY_POWER = power("accuracy: power in power.csv")
ACCURACY_QUOTE = power("accuracy: power in the quote")
DILUTION_POWER = least_power("dilution: least power in power.csv")
DILUTION_QUOTE = least_power("dilution: least power in the quote")
BEST_CASE = at_most(None, "dilution: best-case power in the quote")

# What a pass says
MISSED_GAP = at_most(0.05, "accuracy: a pass rules out the true gap")
MISSED_SHARE = at_most(0.05, "dilution: a pass rules out the true share")
MISSED_IN_WAVES = at_most(0.05, "sequential: a pass understates what it missed")
ODD_PASS = at_most(0.05, "a pass although half of the replies are odd")

# False alarms
ACCURACY_ALARM = at_most(0.05, "accuracy: an honest cell is flagged")
ROUND_ALARM = at_most(0.05, "accuracy: an honest round has a flag")
DILUTION_ALARM = at_most(0.05, "dilution: an honest cell is flagged")
DILUTION_P = at_most(0.01, "dilution: an honest cell has p <= 0.01")
PRODUCT_ALARM = at_most(0.01, "dilution: honest e-values multiply to 100")
SEQUENTIAL_ALARM = at_most(0.005, "sequential: an honest relay is flagged")
SEQUENTIAL_P = at_most(0.05, "sequential: an honest relay has p <= 0.05")
REFERENCE_ALARM = at_most(0.02, "sequential: drift since a reference is flagged")
PEERS_ALARM = at_most(0.02, "peers: any honest relay is flagged")
PERMISSIONS_ALARM = at_most(0.01, "permissions: an honest relay is flagged where both arms call")
CHANGE_ALARM = at_most(0.05, "changes: a study reports any relay that did not change")
MODEL_CHANGE_ALARM = at_most(0.05, "changes: a study reports a model that did not change")
SURPLUS_ALARM = at_most(0, "surplus: an honest relay is flagged")
BALANCE_ALARM = at_most(0, "balance: an honest relay is flagged")

# Monitoring, with six providers and a round a day
FALSE_ALERT = at_most(1 / 365, "monitoring: an honest day has an alert")
SWAP_ALERT = Claim("monitoring: a full swap alerts within one round", 0.95, under=0)
SHARE_ALERT = Claim("monitoring: a 30% share alerts within three rounds", 0.8, under=0)

# Audits of logs
AUDIT_ALARM = at_most(0.02, "audit: an honest month has a finding")
AUDIT_DAY = Claim("audit: a cache that falls to 30% is dated to the day", 0.9, under=0)
AUDIT_COST = Claim("audit: the cost of that drop is within 15%")

# The ranking of `assay compare`
FIRST_WITH_KEY = Claim("ranking: an honest provider is first, with an official key", 0.95, under=0)
FIRST_BY_PEERS = Claim("ranking: an honest provider is first, by peers", 0.9, under=0)

# Nothing is promised of these. The first shows that the tests above could have flagged.
CAUGHT = Claim("a fault is flagged")
FLAGGED = Claim("an honest relay is flagged")
