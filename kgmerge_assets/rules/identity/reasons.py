"""Why a mapping row is not applied, in the words that reports and `mapping_conflicts` show."""

# Rows that say nothing to act on. They are counted.
MISSING_ID = "missing id"
LITERAL = "literal side"
NO_TERM = "no term found"
OTHER_PREDICATE = "predicate does not apply"
DISPUTED = "rejected by its reviewer"
NOT_AN_ID = "not an id"
SAME_ID = "both sides are one id"
NEGATED = "negated"
LOW_CONFIDENCE = "low confidence"
REPEAT = "repeats other mappings"

# Rows that are refused. They are listed.
AMBIGUOUS = "ambiguous"
MAPS_ELSEWHERE = "object already maps elsewhere"
CYCLE = "would close a cycle"
VETOED = "would join a negated pair"
SAME_PREFIX = "would join two ids of one prefix"
TOO_LARGE = "would make a group too large"
