"""Commands from comments and Slack, and the work that follows from them."""

from bot.service import alerts, posts, sanitizing
from bot.service.commands import from_comments, from_slack, requests
from bot.service.context import UseCases

USE_CASES: UseCases = {
    from_comments.CommentSeen: from_comments.comment_seen,
    from_slack.SlackAsked: from_slack.slack_asked,
    requests.CommandsDone: requests.commands_done,
    posts.SendPosts: posts.send_posts,
    sanitizing.ReadSanitizeRun: sanitizing.read_sanitize_run,
    alerts.Announce: alerts.announce,
}
