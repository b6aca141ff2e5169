"""Turns the code that Discord hands back into an account and a sign-in."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.utils import timezone

from conditioning_admin.discord import discord_pacing, objects
from conditioning_admin.discord.models import DiscordSignIn
from conditioning_admin.discord.oauth import Application
from conditioning_admin.discord.outcomes import Unavailable
from conditioning_admin.installation import secrets as installation_secrets
from conditioning_admin.installation.digests import digest_of_secret
from conditioning_admin.permissions import discord
from conditioning_admin.permissions.models import Identity

LONGEST_SIGN_IN = timedelta(days=6)


def is_offered() -> bool:
    return bool(settings.DISCORD_CLIENT_ID and settings.DISCORD_CLIENT_SECRET)


def application(redirect_uri: str) -> Application:
    return Application(
        discord_url=settings.DISCORD_URL,
        client_id=settings.DISCORD_CLIENT_ID,
        client_secret=settings.DISCORD_CLIENT_SECRET,
        redirect_uri=redirect_uri,
        timeout=discord_pacing.TIMEOUT_SECONDS,
    )


def sign_in(code: str, redirect_uri: str) -> DiscordSignIn:
    """Fails with a `DiscordError`, and then has stored nothing about the person."""
    pace = discord_pacing.Pace(f"{settings.DISCORD_CLIENT_ID}:{settings.DISCORD_CLIENT_SECRET}")
    wait = pace.seconds_to_wait()
    if wait > 0:
        raise Unavailable("an earlier wait", wait)
    started = timezone.now()
    try:
        token = application(redirect_uri).exchange(code)
    except Unavailable as outage:
        if outage.is_rate_limit:
            pace.hold_off(outage.wait)
        raise
    client = discord_pacing.client(f"Bearer {token.secret}")
    person = client.me()
    guilds = client.managed_guilds()

    # Ends before the token does, so there is never a refresh.
    lifetime = min(LONGEST_SIGN_IN.total_seconds(), token.lifetime_seconds * 0.9)
    account = _account_of(person)
    discord.remember_managed(account.pk, guilds, started)
    fields = {
        "account": account,
        "encrypted_token": installation_secrets.encrypt(token.secret),
        "expires_at": started + timedelta(seconds=lifetime),
        "checked_at": started,
        "next_call_at": timezone.now() + timedelta(seconds=client.pause),
    }
    saved, _is_new = DiscordSignIn.objects.update_or_create(
        pk=digest_of_secret(token.secret), defaults=fields
    )
    return saved


def _account_of(person: objects.User) -> User:
    """Finds or makes the account by Discord id. A password account linked to that id is never used."""
    own = User.objects.filter(identity__user_disc_id=person.id, identity__signs_in=True)
    if not own.exists():
        try:
            with transaction.atomic():
                # The random part keeps anyone from taking the name first.
                account = User.objects.create_user(f"discord:{person.id}:{secrets.token_hex(3)}")
                Identity.objects.create(account=account, user_disc_id=person.id, signs_in=True)
        except IntegrityError:
            if not own.exists():  # Otherwise, another tab was first.
                raise
    # The username, since it is unique and a display name could pass for someone else's in the log.
    own.update(first_name=f"@{person.username}"[:150])
    return own.get()
