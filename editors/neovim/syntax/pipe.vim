" A keyword is an ordinary name after an operator, after a keyword that takes a name or an expression, and before
" one of `:=.,)`. Of two items that match at one place, the later wins.

if exists('b:current_syntax')
  finish
endif

syntax include @pipePython syntax/python.vim
unlet! b:current_syntax
let b:is_bash = 1
syntax include @pipeShell syntax/sh.vim
unlet! b:current_syntax
syntax case match
syntax iskeyword @,48-57,_,192-255
syntax sync clear
syntax sync fromstart

function! s:Keywords(words, options) abort
  execute 'syntax match pipeKeyword /\v<%(' . join(split(a:words), '|') . ')>%(\s*[:=,)]|\.)@!/' a:options
endfunction

" Defines every form of string as `group`.
function! s:Strings(group, options) abort
  for delimiters in [
        \ 'start=/"/ skip=/\\./ end=/"/ end=/$/', "start=/'/ skip=/\\\\./ end=/'/ end=/$/",
        \ 'start=/[rR]"/ end=/"/ end=/$/', "start=/[rR]'/ end=/'/ end=/$/",
        \ 'start=/[rR]\?"""/ end=/""""\@!/', "start=/'''/ skip=/\\\\./ end=/'''/", "start=/[rR]'''/ end=/'''/"]
    execute 'syntax region' a:group 'matchgroup=pipeString' delimiters 'keepend' a:options
  endfor
endfunction

syntax match pipeName /\<\K\k*/
syntax match pipeOperator /[-+*/%!<>=&|?@]/ nextgroup=@pipeOperand skipwhite
syntax match pipeDelimiter /[:,.([]/ nextgroup=@pipeOperand skipwhite
syntax match pipeNumber /\v%(<0[xX]\x+|%(<\d+%(\.\d+)?|\.\d+)%([eE][+-]?\d+|ms|[smhd]|[kMGT]B|[KMGT]iB)?)>/
syntax match pipeConstant /\v<%(true|false|null)>/
syntax match pipeType /\v<%(Int|Float|Bool|Text|Json|File|Dir|Time|Duration|List|Map|Error|%(chan|queue|stream)\<@=)>/
syntax cluster pipeOperand contains=pipeName,pipeConstant,pipeType,pipeString

call s:Keywords('import as type state task switch map filter foreach while pipeline use case when stage call with set
      \ return send\s+each%(\s*[[("'']|\s+\K)@= send choices key data concurrency condition limit change run overlap
      \ given mock returns expect in let for if needs sleep timeout backoff failed completed waiting interrupted
      \ missed', 'nextgroup=@pipeOperand skipwhite')
call s:Keywords('from persistent secret wait signal retry on slots idempotent cache always or parallel schedule message
      \ test fails else shared temp isolated env pip conda container jitter webhook file zone catchup settle', '')
call s:Keywords('python', 'nextgroup=pipePythonCode skipwhite skipempty')
call s:Keywords('shell', 'nextgroup=pipeShellCode skipwhite skipempty')
call s:Keywords('template html ask fail', 'nextgroup=pipeTemplate skipwhite skipempty')

call s:Strings('pipeString', '')
call s:Strings('pipePythonCode', 'contained contains=@pipePython')
call s:Strings('pipeShellCode', 'contained contains=@pipeShell')
call s:Strings('pipeTemplate', 'contained contains=pipeJinja,pipeJinjaComment')
syntax region pipeJinja contained start=/{{/ end=/}}/
syntax region pipeJinja contained start=/{%/ end=/%}/
syntax region pipeJinjaComment contained start=/{#/ end=/#}/

syntax match pipeComment +//.*+ contains=@Spell
syntax match pipeDocumentation +////\@!.*+ contains=@Spell

highlight default link pipeKeyword Keyword
highlight default link pipeOperator Operator
highlight default link pipeNumber Number
highlight default link pipeConstant Constant
highlight default link pipeType Type
highlight default link pipeString String
highlight default link pipeTemplate String
highlight default link pipeJinja PreProc
highlight default link pipeJinjaComment Comment
highlight default link pipeComment Comment
highlight default link pipeDocumentation SpecialComment

let b:current_syntax = 'pipe'
