from polarwatch.cli.model_change import SetAsideOption, outcome, refuse_if_sealed
from polarwatch.cli.options import BackendOption, DatabaseOption, open_monitor
from polarwatch.cli.output import progress_bar
from polarwatch.inference.backends import Backend


def reembed(
    backend: BackendOption = Backend.AUTO,
    set_aside_sealed: SetAsideOption = False,
    database: DatabaseOption = None,
) -> None:
    """Embed all mentions with this machine's encoder. Workers keep running. Rerun to resume."""
    from polarwatch.inference.encoder import encoder_identity, load_encoder
    from polarwatch.jobs import model_change as switching
    from polarwatch.storage.settings import ENCODER, setting

    with open_monitor(database) as db:
        old, encoder = setting(db, ENCODER), load_encoder(backend)
        new = encoder_identity(encoder.backend)
        if old != new and not set_aside_sealed:
            refuse_if_sealed(db, ENCODER)
        with progress_bar("Embedding") as show:
            done = switching.reembed(db, new, encoder.embed, show)
    print(outcome(ENCODER, old, new, done))
