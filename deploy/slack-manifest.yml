# Warpwatch's Slack app. At https://api.slack.com/apps choose "Create New App", then "From a
# manifest", and paste this with your own address for warpwatch.example.com.
#
# For Socket Mode, set `socket_mode_enabled: true` and delete `url` and `request_url`.
display_information:
  name: Warpwatch
  description: Says what broke in GPU CI, whose fault it is, and whether to rerun
features:
  app_home:
    messages_tab_enabled: true # results of reruns come as direct messages
    messages_tab_read_only_enabled: true
  bot_user:
    display_name: Warpwatch
  slash_commands:
    - command: /warpwatch
      description: Rerun, explain or rule on GPU CI failures
      usage_hint: "rerun owner/repo#123, or help"
      url: https://warpwatch.example.com/webhooks/slack
      should_escape: false
oauth_config:
  scopes:
    bot:
      - commands
      - chat:write
      # Optional, and used only to see whether a message arrived when Slack's answer was lost.
      - channels:history
      - groups:history
      - im:history
      - im:write
settings:
  interactivity:
    is_enabled: true
    request_url: https://warpwatch.example.com/webhooks/slack
  socket_mode_enabled: false
  token_rotation_enabled: false
