"""Django looks for an app's models here. Each package defines its own."""

import conditioning_admin.alerts.models
import conditioning_admin.bot.models
import conditioning_admin.bot.models_bot
import conditioning_admin.discord.models
import conditioning_admin.history.models
import conditioning_admin.installation.models
import conditioning_admin.ledger.models
import conditioning_admin.ledger.models_held
import conditioning_admin.ledger.models_pins
import conditioning_admin.permissions.models
import conditioning_admin.permissions.models_accounts
import conditioning_admin.permissions.models_visits
import conditioning_admin.playground.models
import conditioning_admin.review.models
import conditioning_admin.review.models_findings
import conditioning_admin.rules.models
import conditioning_admin.rules.models_watching
import conditioning_admin.transfer.models  # noqa: F401
