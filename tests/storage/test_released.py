"""What a release has shipped never changes, because users' databases and backups rest on it."""

from hashlib import sha256
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FROZEN = {
    "tests/backup/demo.zip": "2dddc57d8d75936a",
    "tests/backup/demo.json": "dc7616ad7e9f7edb",
    "polarwatch/storage/migrations/001_mentions.sql": "bdb47414580445ca",
    "polarwatch/storage/migrations/002_feeds.sql": "06adea80c0fc128c",
    "polarwatch/storage/migrations/003_regard.sql": "c06ad96f785dcd4c",
    "polarwatch/storage/migrations/004_alerts.sql": "9d01f10055a2974f",
    "polarwatch/storage/migrations/005_leads_and_words.sql": "46ce18b0e95811b7",
    "polarwatch/storage/migrations/006_grafana.sql": "08eb9814ad3d4306",
    "polarwatch/storage/migrations/007_sealing.sql": "db6ed0ac1da9f929",
}


@pytest.mark.parametrize("name", FROZEN)
def test_released_file_is_unchanged(name):
    assert sha256((ROOT / name).read_bytes()).hexdigest().startswith(FROZEN[name])
