# Waits for what a script has left writing, before its process group is killed. It sees nothing without Linux's /proc.
# The lines before it set `group`, `substitutes` (if the script holds `>(`), `outputs`, `folder`, `patterns` and `ticks`.
#
# A process substitution ends once its input does, so it is waited for as long as it takes. Any other process that has
# an output open may never end, so after `ticks` tenths of a second it fails the step. The rest are daemons.

set +eu
shopt -s nullglob dotglob
shopt -s globstar 2>/dev/null
IFS=' '

# Sets `parents`, by process id, for the live processes of the group.
find_members() {
    local file line fields
    parents=()
    for file in /proc/[0-9]*/stat; do
        read -r line 2>/dev/null <"$file" || continue
        fields=(${line##*) })
        [[ ${fields[2]} != "$group" || ${fields[0]} == Z ]] || parents[${line%% *}]=${fields[1]}
    done
    forget $$
}

# What the script left has lost its parent, so this shell's own descendants are no part of it.
forget() {
    local pid
    unset "parents[$1]"
    for pid in "${!parents[@]}"; do [[ ${parents[pid]} != "$1" ]] || forget "$pid"; done
}

# Sets `value` to a field of a file in /proc.
field() {
    local name
    while IFS=$'\t' read -r name value; do [[ $name != "$1:" ]] || return 0; done 2>/dev/null <"$2"
    value=0
}

is_open_to_write() { field flags "${1/\/fd\///fdinfo/}"; ((8#$value & 3)); }

# Bash has what it starts with `&` ignore SIGINT.
ignores_interrupts() { field SigIgn "/proc/$1/status"; ((16#${value: -1} & 2)); }

# One whose parent still lives belongs to that background command, and ends no sooner.
is_substitution() {
    local input=/proc/$1/fd/0 own
    [[ $substitutes && -p $input && -z ${never_ends[$1]} && -z ${parents[${parents[$1]}]} ]] || return
    for own in /proc/$$/fd/[012]; do [[ ! $input -ef $own ]] || return; done
    ! ignores_interrupts "$1" || ignores_interrupts $$
}

is_in_a_substitution() {
    local pid=$1
    while [[ ${parents[pid]} ]]; do
        is_substitution "$pid" && return
        pid=${parents[pid]}
    done
    return 1
}

# Sets `written` to an output that the process has open.
writes_an_output() {
    local open output IFS=
    for open in "/proc/$1"/fd/*; do
        [[ -f $open ]] && is_open_to_write "$open" || continue
        for output in "${outputs[@]}"; do
            for written in "$output" "$output"/**; do [[ ! $written -ef $open ]] || return 0; done
        done
        for output in "${patterns[@]}"; do
            for written in "$folder"/$output; do [[ ! $written -ef $open ]] || return 0; done
        done
    done
    return 1
}

# After `exec > >(tee log)`, a daemon keeps the substitution's input open. One in the group is about to be killed anyway.
free_inputs() {
    local open pid holder
    for open in /proc/[0-9]*/fd/*; do
        [[ -p $open ]] || continue
        for pid in "$@"; do
            [[ $open -ef /proc/$pid/fd/0 ]] && is_open_to_write "$open" || continue
            holder=${open#/proc/} holder=${holder%%/*}
            if [[ -z ${parents[holder]} ]]; then
                never_ends[pid]=yes
            elif ! is_in_a_substitution "$holder"; then
                kill -KILL "$holder" 2>/dev/null
            fi
        done
    done
}

[[ $group ]] || { read -r line 2>/dev/null </proc/$$/stat && fields=(${line##*) }) && group=${fields[2]}; } || exit 0
never_ends=() round=0
while :; do
    find_members
    substitutions=() writer=
    for pid in "${!parents[@]}"; do
        if is_substitution "$pid"; then
            substitutions+=("$pid")
        elif writes_an_output "$pid" && ! is_in_a_substitution "$pid"; then
            writer=$pid output=$written
        fi
    done
    [[ $writer || $substitutions ]] || exit 0
    if [[ -z $writer ]]; then
        ((round++ % 10 != 1)) || { find_members; free_inputs "${substitutions[@]}"; }
    elif ((ticks-- == 0)); then
        read -r name <"/proc/$writer/comm"
        echo "pipec: \`$name\` was left writing ${output##*/}. Before the script ends, \`wait\` for it or stop it" >&2
        exit 1
    fi
    sleep 0.1
done
