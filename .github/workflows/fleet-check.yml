# Checks a pull request to the repository that holds a fleet file: see docs/how-to/pull-requests.md.
# The pull request is only read, never run, and values reach scripts only as variables.
name: Fleet check

on:
  workflow_call:
    inputs:
      autoscaler-repository:
        description: The repository to install the autoscaler from, as owner/name.
        type: string
        required: true
      autoscaler-ref:
        description: Its commit or tag. Use the version that renders the fleet.
        type: string
        required: true
      fleet:
        description: The fleet file.
        type: string
        default: fleet.yaml
      rendered:
        description: The folder that `render --out` fills.
        type: string
        default: rendered
      stock-arc:
        description: The folder that `render --stock-arc` fills. It is checked if it exists.
        type: string
        default: stock-arc
      approval-environment:
        description: An environment whose required reviewers must approve a privileged change.
        type: string
        default: ""
    secrets:
      autoscaler-token:
        description: Reads autoscaler-repository, if that is private. Forks are not given it.
        required: false
    outputs:
      privileged:
        description: Whether the change is privileged, as true or false.
        value: ${{ jobs.check.outputs.privileged }}

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    outputs:
      privileged: ${{ steps.explain.outputs.privileged == 'true' || steps.strays.outputs.found == 'true' }}
    defaults:
      run:
        shell: bash
    env:
      FLEET: ${{ inputs.fleet }}
      RENDERED: ${{ inputs.rendered }}
      STOCK: ${{ inputs.stock-arc }}
    steps:
      - name: Refuse other events
        id: event
        # Under pull_request_target the base would be checked, and every change would pass.
        run: |
          if [[ $GITHUB_EVENT_NAME != pull_request && $GITHUB_EVENT_NAME != merge_group ]]; then
            echo "::error::Call this workflow on pull_request or merge_group."
            exit 1
          fi
      - uses: actions/checkout@v5
        with:
          repository: ${{ inputs.autoscaler-repository }}
          ref: ${{ inputs.autoscaler-ref }}
          token: ${{ secrets.autoscaler-token || github.token }}
          path: tool
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install the autoscaler
        id: install
        run: |
          python -I -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet ./tool
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      # The merge commit, whose first parent is the base.
      - uses: actions/checkout@v5
        with:
          path: change
          fetch-depth: 2
          persist-credentials: false

      # What the steps below print quotes the pull request, so the runner must not obey it.
      - name: Validate
        id: validate
        run: |
          pause=$(python -I -c 'import secrets; print(secrets.token_hex())')
          echo "::stop-commands::$pause"; trap 'echo "::$pause::"' EXIT
          autoscaler validate "change/$FLEET" 2>&1
      - name: Explain the change
        id: explain
        run: |
          pause=$(python -I -c 'import secrets; print(secrets.token_hex())')
          echo "::stop-commands::$pause"; trap 'echo "::$pause::"' EXIT
          exec 2>&1
          git -C change worktree add --quiet --detach "$RUNNER_TEMP/base" HEAD^1
          # A link from the base into the change would make both sides look alike.
          base=$(realpath "$RUNNER_TEMP/base")
          while IFS= read -r -d '' link; do
            [[ $(realpath -m "$link") == "$base"/* ]] || rm "$link"
          done < <(find "$base" -type l -print0)
          files=("$RUNNER_TEMP/base/$FLEET" "change/$FLEET")
          autoscaler diff "${files[@]}" >> "$GITHUB_STEP_SUMMARY"
          autoscaler diff "${files[@]}" --json | tee "$RUNNER_TEMP/diff.json"
          python -I -c '
          import json, sys
          print("privileged=" + json.dumps(bool(json.load(sys.stdin)["privileged"])))
          ' < "$RUNNER_TEMP/diff.json" >> "$GITHUB_OUTPUT"
      - name: Check the rendered folder and the policy
        id: render
        run: |
          pause=$(python -I -c 'import secrets; print(secrets.token_hex())')
          echo "::stop-commands::$pause"; trap 'echo "::$pause::"' EXIT
          autoscaler render "change/$FLEET" --out "change/$RENDERED" --check 2>&1
          # The way out in an emergency must not go stale unseen.
          if [[ -n $STOCK && -e change/$STOCK/.render-files ]]; then
            autoscaler render "change/$FLEET" --stock-arc --out "change/$STOCK" --check 2>&1
          fi
      # --check leaves alone promoted images and files that are not its own. Argo CD does not.
      - name: Look for files that render did not write
        id: strays
        run: |
          pause=$(python -I -c 'import secrets; print(secrets.token_hex())')
          echo "::stop-commands::$pause"; trap 'echo "::$pause::"' EXIT
          exec 2>&1
          found=false
          examine() {
            local folder=$1 fresh
            if (cd -P change && [[ $(realpath -m "$folder") != "$(realpath -ms "$folder")" ]]); then
              printf 'Reached through a link, so its edits cannot be told: %q\n' "$folder"
              found=true
            fi
            fresh=$(mktemp -d -p "$RUNNER_TEMP")
            git --literal-pathspecs -C change diff --name-only --no-renames -z HEAD^1 HEAD \
              -- "$folder" > "$RUNNER_TEMP/edited"
            [[ -s $RUNNER_TEMP/edited ]] || return 0
            autoscaler render "change/$FLEET" --out "$fresh/$folder" "${@:2}" > /dev/null
            while IFS= read -r -d '' file; do
              if [[ -e change/$file || -L change/$file ]]; then
                [[ ! -L change/$file ]] && cmp --silent "change/$file" "$fresh/$file" && continue
              elif [[ ! -e $fresh/$file ]]; then
                # Argo CD prunes what a deleted file held, so it must have been render's own.
                list=$RUNNER_TEMP/base/$folder/.render-files
                name=$(realpath -ms --relative-to="$folder" -- "$file")
                [[ $name != *$'\n'* ]] && grep -qsxF -- "$name" "$list" && continue
              fi
              printf 'Not as render writes it: %q\n' "$file"
              found=true
            done < "$RUNNER_TEMP/edited"
          }
          examine "$RENDERED"
          if [[ -n $STOCK ]]; then examine "$STOCK" --stock-arc; fi
          # Put back as render seeds it, a promoted image passes both checks, and is undone.
          git --literal-pathspecs -C change diff --name-only --no-renames --diff-filter=M -z \
            HEAD^1 HEAD -- "$RENDERED/promoted" > "$RUNNER_TEMP/edited"
          while IFS= read -r -d '' file; do
            [[ $file == */image.yaml ]] || continue
            if cmp --silent <(grep '^  declared:' "change/$file") \
              <(grep '^  declared:' "$RUNNER_TEMP/base/$file"); then
              printf 'A promoted image is edited: %q\n' "$file"
              found=true
            fi
          done < "$RUNNER_TEMP/edited"
          echo "found=$found" >> "$GITHUB_OUTPUT"
          if [[ $found == true ]]; then
            printf '> [!CAUTION]\n> %s\n' \
              "Rendered files were written or deleted by hand. The log names them." \
              >> "$GITHUB_STEP_SUMMARY"
          fi

  approval:
    needs: check
    if: >-
      needs.check.outputs.privileged == 'true' && inputs.approval-environment != ''
      && github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions: {}
    environment: ${{ inputs.approval-environment }}
    steps:
      - run: echo "The privileged change is approved."
