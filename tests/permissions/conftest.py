from tests.discord.conftest import bot_token, discord, fail, sign_in, wait  # noqa: F401
