"""Each stream gets a checksum, and what is needed to reconcile it with a station's journal."""

from collections import defaultdict

import sqlalchemy as sa
from alembic import op

from leafwatch.protocol.inventory import digest

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("streams", sa.Column("checksum", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("streams", sa.Column("renamed", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("streams", sa.Column("recounts", sa.Integer, nullable=False, server_default="0"))
    op.add_column("streams", sa.Column("recount_due", sa.Double, nullable=False, server_default="0"))
    connection, checksums = op.get_bind(), defaultdict[tuple[str, str], int](int)
    rows = sa.text("SELECT station, stream, seq, boot, uptime FROM observations").execution_options(yield_per=10_000)
    for station, stream, seq, boot, uptime in connection.execute(rows):
        checksums[station, stream] ^= digest(seq, boot, uptime)
    update = sa.text("UPDATE streams SET checksum = :checksum WHERE station = :station AND stream = :stream")
    for (station, stream), checksum in checksums.items():
        connection.execute(update, {"checksum": checksum, "station": station, "stream": stream})
