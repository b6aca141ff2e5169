"""Django looks for an app's models here. Each package defines its own."""

import conditioning_admin.alerts.models
import conditioning_admin.asking.models
import conditioning_admin.bot.models
import conditioning_admin.discord.models
import conditioning_admin.history.models
import conditioning_admin.installation.models
import conditioning_admin.ledger.models
import conditioning_admin.lessons.models
import conditioning_admin.permissions.models
import conditioning_admin.playground.models
import conditioning_admin.review.models
import conditioning_admin.rules.models
import conditioning_admin.transfer.models
import conditioning_admin.web.models  # noqa: F401
