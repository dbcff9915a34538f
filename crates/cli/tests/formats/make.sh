#!/bin/sh
# Makes the fixture of a format version: make.sh PROGRAM VERSION. Run it once, when that version is new.
# The state's names come from paths, so a fixture is made and opened in one fixed folder.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
if [ "${HOME:-}" != /var/tmp/codex-peek-format ]; then
    rm -rf /var/tmp/codex-peek-format && mkdir -p /var/tmp/codex-peek-format/bin
    cp "$1" /var/tmp/codex-peek-format/bin/codex-peek
    exec env -i HOME=/var/tmp/codex-peek-format PATH=/var/tmp/codex-peek-format/bin:/usr/bin:/bin sh "$0" "$@"
fi
cd
# shellcheck disable=SC2016 # for the stand-in to expand
printf '#!/bin/sh\ncat >/dev/null; cat "$HOME/answer"' >bin/codex && chmod +x bin/codex
export CODEX_BIN="$HOME/bin/codex"
answers() {
    printf '{"type":"thread.started","thread_id":"t1"}\n{"type":"item.completed","item":{"type":"agent_message","text":"%s"}}\n%s\n' \
        "$(printf '{"findings":[%s],"earlier":[%s],"rules":[],"summary":"Read it.","verdict":"pass"}' "$1" "$2" | sed 's/"/\\"/g')" \
        '{"type":"turn.completed","usage":{"input_tokens":90,"output_tokens":10}}' >~/answer
}
hook() { printf '{"session_id":"s","cwd":"%s","hook_event_name":"%s",%s}' "$PWD" "$1" "$2" | codex-peek hook claude >/dev/null; }
edit() {
    hook UserPromptSubmit '"prompt":"Make the change"'
    hook PreToolUse '"tool_name":"Bash","tool_input":{"command":"true"}'
    echo "$1" >>a.txt
}
finding='{"severity":"P1","title":"Differs from b.txt","file":"a.txt","line":1,"quote":"one","scenario":"Always.","fix":"Mend it."}'

git init -q --template= repo && cd repo && echo one >a.txt && echo two >b.txt && git add -A
git -c user.name=User -c user.email=user@example.com commit -qm start
codex-peek on && codex-peek rule add Be brief.
[ "$2" = 1 ] || codex-peek config set scout.enabled true
edit passed && answers "$finding" '' && hook Stop '"last_assistant_message":"Done."'
answers '' '{"id":"F1","status":"withdrawn","reason":"True."}' && hook Stop '"last_assistant_message":"F1 disputed: no"'
edit waived && hook SessionEnd '"reason":"other"' && codex-peek waive A prototype
codex-peek job wait "$(codex-peek ask --allow-new --background Why)"
echo 'lanes.own.command = ["sh", "-c", "echo x >> b.txt"]' >~/.codex-peek/delegate.toml
codex-peek delegate --to own Edit && codex-peek run clean
edit owed && answers "$finding" '' && hook Stop '"last_assistant_message":"Done."'
echo unreviewed >>a.txt

mkdir ~/views
views='status,findings --all,proof list,config get,stats,job list,run list'
if [ "$2" != 1 ]; then
    echo '{"summary":"","direct":[],"indirect":[],"tests":[],"docs_and_config":[],"out_of_scope":[]}' | sed 's/"/\\"/g' >~/map
    printf '{"type":"item.completed","item":{"type":"agent_message","text":"%s"}}\n{"type":"turn.completed"}\n' "$(cat ~/map)" >~/answer
    codex-peek scout map && codex-peek scout pin J1 --note Ours
    views="$views,scout journal,scout show"
fi
echo "$views" | tr , '\n' | while read -r view; do
    # shellcheck disable=SC2086 # its words are arguments
    codex-peek --json $view >"$HOME/views/$view"
done
tar -C ~ --owner=0 --group=0 -czf "$here/$2.tar.gz" .codex-peek repo views
rm -rf /var/tmp/codex-peek-format
