# What each key of promptreg.yaml means. A pair also describes a default that the schema cannot.
# scripts/schema.py writes this into the schema and docs/configuration.md.
ConfigFile:
  suites: Each suite, under its name
  version: The file's format
  cache: '[Limits on the cache](cost.md#the-cache)'
SuiteSettings:
  prompt:
  - '[Where the prompt is](prompts.md): a file, `FILE:KEY`, `{command: ...}`, `{ROLE: FILE}`, or a list of them'
  - required, without `app`
  golden:
  - 'The [golden set](golden-sets.md): a file, a folder, a glob, or a list of them. A `.prompt.yml` file brings
    its own'
  - required
  model:
  - The model that answers
  - required, without `app`
  app: A whole [application](applications.md) to test, in place of `prompt` and `model`
  template: 'The prompt''s syntax: `jinja`, `format`, `nunjucks` or `none`'
  columns: 'The golden set''s [own names](golden-sets.md) for ours, as in `{query: Question}`'
  query_as:
  - Another name for the query in the template
  - the query's column
  vars: Template values that all cases share, and [fixed values](prompts.md#a-constant-in-code) for expressions
    in a constant
  watch: Further files, folders or globs that shape the answers
  ignore:
  - Further files, folders or globs that [your code never reads](commands.md#suites-that-run-your-code)
  - project documentation
  checks: '[Checks](golden-sets.md#checks) that apply to every case'
  intent_field: The field of a JSON answer that `expected_intent` and `label` read
  judge: The [model that grades prose](judge.md)
  simulated_user: The [model that plays the user](conversations.md#a-simulated-user) in cases with a `user_goal`.
    It takes the keys of `model`
  stubs: '[Fixed results](stubs.md) for tools that must not run: `FILE:FUNCTION` in an application, or a tool''s name
    with a prompt'
  tools: 'Takes the prompt''s tools from an [MCP server](stubs.md#an-mcp-server), as in `{mcp: python server.py}`'
  no_worse: A question by which the judge [compares the two sides' answers](judge.md#no-expected-answers)
  calls_match: How strictly [tool calls](agents.md#tool-plans) must match `expected_calls`
  clarify_tool: The tool that the model calls to [ask the user a question](agents.md#clarifying-questions)
  execute: A function that [runs an answer](agents.md#equivalence-by-result), so that results are compared
  slices: Fields by whose values [further rows](slices.md) are scored, such as `language`
  noise: Also run each case with [typos and the like](slices.md#perturbed-cases)
  freeze: Give the candidate the baseline's [recorded tool results](traces.md#frozen-inputs)
  unrecorded: 'What happens to a tool call with no recorded result: it runs `live`, or is an `error`'
  redact: Further [secrets](traces.md#redaction)
  training: Files of training data that [lint](lint.md) searches for golden queries
  held_out: Strings that [lint](lint.md) must not find in the prompt or the training data
  critical:
  - Categories and slices whose regression blocks
  - every category
  threshold: The largest drop allowed, as a share of a category's cases
  thresholds: The same for single categories, or for `overall`
  min_score: The lowest score allowed for a category or `overall`. It stops many small drops from adding up
  min_broken: 'A category blocks only when it loses at least this many cases, net: see [small categories](verdicts.md#small-categories)'
  max_increase: 'How much `tokens`, `cost` or `latency` [may rise](cost.md#limits-on-cost-and-speed), as a share:
    0.25 is 25%'
  known_failures: Categories, case ids or `FILE:ID` that are shown but never block
  strict_json: Fail answers that come in a fence or after a reasoning block
  confirm: 'Resample before blocking or warning: see [Noise](noise.md)'
  repeat: Run every case this many times, up to 100, and score the mean
  block_on_warning: Block on a drop in any category, and on a drop that could not be confirmed or ruled out
  block_untested: Stop a change that adds or rewords an instruction that [no case tests](coverage.md#requiring-a-test)
  require_significance: A regression blocks only if the sign test over cases gives p of 0.05 or less
  early_stopping: Run [only as many cases as the verdict needs](cost.md#early-stopping)
  max_age_days: Older cached answers are requested again
  max_calls: 'A hard cap on the suite''s calls in one run: see [Cost](cost.md)'
  blame_calls:
  - The budget of the [search for the cause](blame.md)
  - the number of cases, at least 30
  blame_seconds: How long a hook may spend on that search, or on finding [untested changes](coverage.md#in-every-check)
ModelSettings:
  provider: '`openai`, `anthropic`, `litellm`, `local`, `python` or `command`: see [Providers](providers.md)'
  name:
  - The model, function or program
  - the one in the prompt's file
  api: 'With `openai`: `chat`, or `responses` for the Responses API'
  base_url:
  - Any compatible server. It may have a query string
  - the vendor's
  headers: Sent with every request. A value may hold `${VARIABLE}`
  api_key_env:
  - The variable that holds the key
  - '`OPENAI_API_KEY`, `ANTHROPIC_API_KEY`'
  params: 'Added to the request. `stream: true` streams the reply'
  concurrency:
  - Calls at once, up to 256. For `local`, the batch size
  - 8; workers 4; `local` 12
  requests_per_minute: &id001
  - The rate limit for a hosted model's calls, retries included
  - no limit
  timeout: Seconds for one whole call
  retries: Further tries after a temporary error of a hosted model
  prices: '[Prices](#prices), so that reports show the cost'
  setup: 'With `python` or `command`: a shell command that [installs one side''s dependencies](isolation.md#setup)'
JudgeSettings:
  prompt_version: The version of promptreg's grading prompts. An upgrade never changes the default
  prompts: '[Your own prompts](judge.md#your-own-prompts): a file for any of `judge`, `grounded_in`, `same_meaning_as`,
    `compare` and `recheck`'
AppSettings:
  run: A command that is run for each case
  call: A function or a framework's agent, in Python, JavaScript or TypeScript, as `FILE:NAME`
  start: A command that starts a server. It may hold `{port}`
  before: '[Requests](applications.md#servers) that come before each run of a case, such as a login'
  url: The address that each case is sent to. It starts with `http://127.0.0.1:`, and then `{port}` or the usual port
  headers: Headers for every request to the server. A value may hold placeholders and `${VARIABLE}`
  body:
  - What the application is given, with placeholders such as `{{ query }}`
  - the query
  answer:
  - A JSONPath to the answer in its output
  - the whole output
  save: Names for values in the server's response, each with its JSONPath. Later turns can use them as placeholders
  upstream:
  - 'Where [model calls go](routing.md#upstream): an OpenAI-compatible address, or a mapping from vendors and hosts to addresses'
  - the server that the application meant
  env: Environment variables for the application. Tools with no stub run for real, so point them at test systems. A value
    may hold `${VARIABLE}`, and [`{proxy}`](routing.md#a-variable-of-your-own)
  setup: A shell command that [installs one side's dependencies](isolation.md#setup)
  reset: A shell command that [restores state outside the application's files](isolation.md#state-that-promptreg-cannot-see) before each run of a case
  clock: 'A [fixed time](stubs.md#the-clock) for some files, as in `{at: "2026-03-02T09:00:00Z", files: [prompts.py]}`'
  concurrency:
  - How many instances run at once
  - '4'
  timeout: Seconds for a case, a model call, or a server's start
  requests_per_minute: *id001
  retries: Further tries after a temporary error of a hosted model
  prices: '[Prices](#prices), so that reports show the cost'
Prices:
  input: For a million input tokens, in any currency
  output: For a million output tokens
  cached_input:
  - For a million tokens read from the provider's prompt cache
  - '`input`'
  cache_write:
  - For a million tokens written to that cache
  - '`input`'
CacheSettings:
  max_age_days: Older answers are removed from the cache
  max_mb: The largest size of the cache
ClockSettings:
  at: The time, in ISO 8601. Without a zone, it is UTC
  files: The source files that are given that time
ToolSettings:
  mcp: The command that starts the server, which speaks over stdio
HttpStep:
  url: As the application's own `url`
  body: What is posted. Without it, the request is a GET
  headers: Further headers for this request
  save: Names for values in the response, each with its JSONPath. Later requests can use them as placeholders
