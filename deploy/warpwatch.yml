# Warpwatch with no server: each run is one pass of the whole bot. docs/action.md has the rest.
#
# 1. Copy this file to .github/workflows/ on the default branch.
# 2. In `uses`, name the repository that you get Warpwatch from, and one of its commits.
#
# This workflow can write to the repository. Never make it check out or run a pull request's code.
name: Warpwatch

on:
  workflow_run:
    workflows: ["*"]
    types: [completed]
  issue_comment:
    types: [created]
  status:
  # For whatever sends no event. The minutes are odd because GitHub drops runs on the hour.
  schedule:
    - cron: 11,41 * * * *
  workflow_dispatch:
  # A history with private logs is deleted as soon as the repository turns public.
  public:

permissions: {}

jobs:
  sync:
    # Skip our own runs and comments, and the events that leave nothing to do.
    if: >-
      github.event_name == 'workflow_run'
        && github.event.workflow_run.name != github.workflow
        && github.event.workflow_run.conclusion != 'skipped'
      || github.event_name == 'issue_comment'
        && github.event.comment.user.type != 'Bot'
        && !contains(github.event.comment.body, '<!-- warpwatch:')
        && (contains(github.event.comment.body, '/warpwatch')
          || github.event.issue.pull_request
            && (contains(github.event.comment.body, 'rerun')
              || contains(github.event.comment.body, 'retest')))
      || github.event_name == 'status' && github.event.state != 'pending'
      || github.event_name == 'workflow_dispatch'
        && github.ref_name == github.event.repository.default_branch
      || github.event_name == 'schedule'
      || github.event_name == 'public'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # One pass at a time. The group is on the job, so that a skipped run displaces no waiting one.
    concurrency:
      group: warpwatch-sync
      cancel-in-progress: false
    permissions:
      actions: write # to read logs, rerun jobs, start experiments and delete old history
      checks: read # to tell a timeout from a lost runner
      contents: read # for the config file and CODEOWNERS
      issues: write
      pull-requests: write
      statuses: write # to read Jenkins and Buildkite, and to post the check if it is enabled
    steps:
      - uses: OWNER/warpwatch@COMMIT
        # env:
        #   SLACK_BOT_TOKEN: ${{ secrets.SLACK_BOT_TOKEN }}
        #   JENKINS_URL: https://jenkins.example.com
        #   JENKINS_USER: warpwatch
        #   JENKINS_TOKEN: ${{ secrets.JENKINS_TOKEN }}
        #   JENKINS_REPOS: ${{ github.repository }}
        #   BUILDKITE_ORG: example
        #   BUILDKITE_TOKEN: ${{ secrets.BUILDKITE_TOKEN }}
        #   BUILDKITE_REPOS: ${{ github.repository }}
