"""Tags: the vocabulary, and each photo's tags in it."""

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.stages.running.context import Context, StageCounts
from pipeline.tags.cleaning import clean_tags
from pipeline.witnesses import WITNESS_COLUMNS


def compute(context: Context) -> StageCounts:
    photos = context.read("photos", [*WITNESS_COLUMNS, "latitude", "longitude"])
    cleaned = clean_tags(photos, context.settings.tags, context.workers)
    context.write("vocabulary", cleaned.vocabulary)
    context.write("photo_tags", pa.table({"photo_id": photos["photo_id"], "tags": cleaned.photo_tags}))
    outcomes = cleaned.vocabulary["outcome"].value_counts().to_pylist()
    return {
        "spellings": len(cleaned.vocabulary),
        "tags": pc.count_distinct(cleaned.vocabulary["tag"]).as_py(),
        "tagged_photos": pc.sum(pc.greater(pc.list_value_length(cleaned.photo_tags), 0)).as_py(),
        **{f"spellings_{outcome['values']}": outcome["counts"] for outcome in outcomes},
    }
