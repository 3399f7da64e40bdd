# Pull requests: tests and a diff. Main: dev, staging, then prod, each with its smoke test.
# The roles come from each stage's Pipeline stack, as the repository variables
# AWS_DEPLOY_ROLE_<STAGE> and AWS_DIFF_ROLE_<STAGE>. Give the `prod` environment required reviewers.
name: Pipeline

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - &checkout
        uses: actions/checkout@v6
        with:
          persist-credentials: false
      - &node
        uses: actions/setup-node@v6
        with:
          node-version: 24
      - &uv
        uses: astral-sh/setup-uv@v7
        with:
          python-version: "3.12"
      - run: uv run pytest

  diff:
    # GitHub gives a fork's pull request no OIDC token.
    if: >-
      github.event_name == 'pull_request'
      && github.event.pull_request.head.repo.full_name == github.repository
      && vars.AWS_DIFF_ROLE_DEV != ''
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions: &oidc
      contents: read
      id-token: write
    strategy:
      fail-fast: false
      matrix:
        stage: [dev, staging, prod]
    env:
      STAGE: ${{ matrix.stage }}
    steps:
      - *checkout
      - *node
      - *uv
      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars[format('AWS_DIFF_ROLE_{0}', matrix.stage)] }}
          aws-region: ${{ vars.AWS_REGION || 'us-east-1' }}
      # Comparing templates needs no change set, and so no permission to write.
      - run: npx --yes aws-cdk@2.1149.0 diff --method=template -c "stage=$STAGE"

  dev:
    if: github.event_name == 'push' && vars.AWS_DEPLOY_ROLE_DEV != ''
    needs: test
    environment: dev
    concurrency: deploy-dev
    env:
      STAGE: dev
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: *oidc
    steps: &deploy
      - *checkout
      - *node
      - *uv
      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars[format('AWS_DEPLOY_ROLE_{0}', env.STAGE)] }}
          aws-region: ${{ vars.AWS_REGION || 'us-east-1' }}
      - name: Deploy, smoke test, and roll back if that fails
        run: uv run morpheus deploy --stage "$STAGE" --yes

  staging:
    needs: dev
    environment: staging
    concurrency: deploy-staging
    env:
      STAGE: staging
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: *oidc
    steps: *deploy

  prod:
    needs: staging
    environment: prod
    concurrency: deploy-prod
    env:
      STAGE: prod
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: *oidc
    steps: *deploy
