"""The top level of Relay text: definitions or one bare expression, among lines that are not Relay.

Log lines, prose and Markdown fences may stand before, between and after the definitions. A line that
looks like Relay is never skipped, so a mistyped definition is an error and not a missing function.
"""

import re

from opscope.formats.relay import syntax
from opscope.formats.relay.metadata import Metadata
from opscope.formats.relay.objects import read_table
from opscope.formats.relay.scanner import TextError
from opscope.formats.relay.syntax import Expr, Kernel, Module
from opscope.formats.relay.text_expressions import GLOBAL, ExpressionParser
from opscope.formats.relay.text_values import IDENTIFIER, META
from opscope.ir import OpscopeError
from opscope.ir.errors import printable

_VERSION = re.compile(r"#\[version[^\]\n]{0,40}\]|v0\.0\.\d\b")
_METADATA = re.compile(r"(?:#\[metadata\]|METADATA:)\s*(?=\{|\Z)")
_DEFINITION = re.compile(r"(def)\b|(?:extern\s+)?(type)\b|(attributes)(?=\s*\{)|(?=@\S+\s*=\s*primfn)")
_RELAY_LINE = re.compile(
    r"#\[version|v0\.0\.\d\s*$|def\s+(?:@|\w+\(%)|(?:extern\s+type|type)\s+\w+\s*(?:[\[{]|$)|attributes\s*\{"
    r"|@\S+\s*=\s*primfn|free_var\s+%|let\s+%|fn\s*[(\[]|%\w+\s*=|(?:if|match\??)\s*\(.*\{"
    r"|(?:[@%]?[\w.]+\s?\(|\()(?:[\w.]*\(|[-\w.]+, ?)*(?:%\w|meta\[)|(?:[a-z][\w.]*)?\(\s*$"
)
# A logger's prefix, or a notebook's `Out[3]:`, is on the same line as the first line of what it prints.
_RELAY_AFTER_PREFIX = re.compile(r"#\[version\s*=|\bdef @|\bfn \((?=%)|\bfree_var %|\btype \w+(?:\[| \{)")
_MISTYPED_DEFINITION = re.compile(r"\w{0,20}\s*@?[\w.]+(?:\[[\w, ]*\])?\s*\(%")
_MODULE_START = re.compile(r"#\[version\s*=|\bdef @\S{1,300}\(%")
_SECOND_MODULE = "expected one module, but a second begins here: keep one of them"
_FENCE = re.compile(r"\s*(?:```|~~~).*")
_KERNEL_PARAMS = re.compile(r"\s*primfn\(([^()]*)")
_KERNEL_BRACE = re.compile(r"(=\s*)?\{")
_REST_OF_LINE = re.compile(r"[ \t\r]*(?:$|//|/\*|```|#\[metadata)", re.M)


def read_module(text: str) -> Module:
    try:
        metadata = Metadata()
        if section := _METADATA.search(text):
            table, end = read_table(text, section.end())
            if another := _MODULE_START.search(text, end):
                raise TextError(another.start(), _SECOND_MODULE)
            metadata = Metadata(table)
        return _ModuleParser(text[: section.start()] if section else text, metadata).module()
    except TextError as error:
        raise OpscopeError(error.describe(text)) from None


class _ModuleParser(ExpressionParser):
    def module(self) -> Module:
        module = Module()
        if not self._skip_to_relay():
            # An expression with no variable, such as `1 + 2`, looks like any other line.
            self.position = 0
            self.look(_FENCE, advance=True)
        if self.take(_VERSION):
            after_version = self.position
            if not self._skip_to_relay():
                self.position = after_version
        while self._definition(module):
            after_definition = self.position
            if not self._skip_to_relay():
                self.position = after_definition
                if not module.functions and self.peek():
                    break
                self._check_globals(module)
                return module
        if self.look(_VERSION):
            raise TextError(self.position, _SECOND_MODULE)
        if "main" in module.functions:
            self.fail("'def', 'type' or the end of the module")
        is_whole_module = bool(module.functions)
        module.functions["main"] = self._bare_expression()
        if is_whole_module:
            self._check_globals(module)
        return module

    def _skip_to_relay(self) -> bool:
        """Move to the next line that looks like Relay, if there is one."""
        if self.position and not self.look(_REST_OF_LINE):
            return bool(self.peek())
        while self._peek_in_log():
            end = self.line_end()
            if _RELAY_LINE.match(self.text, self.position, end):
                return True
            if self.text[self.position : end].rstrip().endswith(("{", "}", ";", '"]', "*/")):
                if found := _RELAY_AFTER_PREFIX.search(self.text, self.position, end):
                    self.position = found.start()
                    return True
                if _MISTYPED_DEFINITION.match(self.text, self.position, end):
                    self.fail("'def @name' or 'fn'")
            self.position = end
        return False

    def _peek_in_log(self) -> str:
        try:
            return self.peek()
        except TextError:
            # The note that the metadata was omitted is often pasted in part.
            if self.text.startswith("/* For debugging", self.position):
                return ""
            raise

    def _definition(self, module: Module) -> bool:
        keyword = self.take(_DEFINITION)
        if keyword is None:
            return False
        if keyword[2]:
            self._data_type(module)
        elif keyword[3]:
            self.skip_brackets()
        else:
            name = self.need(GLOBAL, "a name such as @main")
            if name[1] in module.functions:
                problem = f"expected a new name, but @{printable(name[1])} is already defined"
                raise TextError(name.start(), f"{problem}: if the text holds two modules, keep one")
            is_kernel = self.accept("=")
            module.functions[name[1]] = self._kernel() if is_kernel else self._closed(self.function())
        return True

    def _data_type(self, module: Module) -> None:
        name = self.need(IDENTIFIER, "the type's name")[0]
        constructors: dict[str, list[str]] = {}
        type_params = self.type_params() if self.text.startswith("[", self.position) else []
        end = self.position
        if self.accept("{"):
            for _ in self.items("}"):
                constructor = self.need(IDENTIFIER, "a constructor")[0]
                fields = self.types(")") if self.accept("(") else []
                constructors[constructor] = [field.text for field in fields]
                self.constructors[constructor] = len(fields)
        else:
            self.position = end
        module.data_types[name] = {"type_params": type_params, "constructors": constructors}

    def _kernel(self) -> Kernel:
        """A TIR function: tables such as `attr = {...}`, then the body in braces."""
        if self.take(META):
            return Kernel([])
        header = self.need(_KERNEL_PARAMS, "'primfn('")
        while True:
            brace = _KERNEL_BRACE.search(self.text, self.position) or self.fail("the function's body")
            self.position = brace.end() - 1
            self.skip_brackets()
            if not brace[1]:
                params = [param.partition(":")[0].strip() for param in header[1].split(",") if ":" in param]
                return Kernel(params, self.text[header.start() : self.position].replace("\r\n", "\n"))

    def _bare_expression(self) -> Expr:
        self.infers_inputs = True
        function = self._closed(syntax.as_function(self.body()))
        if self._peek_past_line() in ("}", ")") or self._skip_to_relay():
            self.fail("';' or the end of the expression")
        return function

    def _peek_past_line(self) -> str:
        position = self.position
        character = self._peek_in_log()
        self.position = position
        return character

    def _closed(self, function: Expr) -> Expr:
        """The function, with its free variables as further parameters."""
        function.blocks[0].params += self.free_variables
        self.free_variables = []
        return function

    def _check_globals(self, module: Module) -> None:
        for name, position in self.globals.items():
            if name not in module.functions:
                raise TextError(position, f"expected a definition of @{printable(name)}, but there is none")
