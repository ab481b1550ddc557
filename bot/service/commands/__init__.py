"""Commands from comments and Slack, and the work that follows from them."""

from bot.service import alerts, experiments, outbox
from bot.service.commands import from_comments, from_slack, requests
from bot.service.context import UseCases

USE_CASES: UseCases = {
    from_comments.CommentSeen: from_comments.comment_seen,
    from_slack.SlackCommandSeen: from_slack.slack_command_seen,
    requests.CommandsDone: requests.commands_done,
    outbox.SendOutbox: outbox.send_outbox,
    experiments.ReadSanitizeRun: experiments.read_sanitize_run,
    alerts.SendAlerts: alerts.send_alerts,
}
