from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def add_command_line(apps: Any, schema_editor: Any) -> None:
    apps.get_model("oauth2_provider", "Application").objects.get_or_create(
        client_id="seizu-cli",
        name="Seizu command line",
        client_type="public",
        client_secret="",
        hash_client_secret=False,
        authorization_grant_type="authorization-code",
        redirect_uris="http://127.0.0.1/seizu-login",  # On the loopback address, any port matches.
    )


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0005_mark_default_roles"),
        ("oauth2_provider", "0022_refreshtoken_token_family_index"),
    ]

    operations = [
        migrations.AddField(
            model_name="apitoken",
            name="client",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                to=settings.OAUTH2_PROVIDER_APPLICATION_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="apitoken", name="family", field=models.UUIDField(editable=False, null=True, unique=True)
        ),
        migrations.AddField(
            model_name="apitoken", name="stale_at", field=models.DateTimeField(editable=False, null=True)
        ),
        migrations.RunPython(add_command_line, migrations.RunPython.noop),
    ]
