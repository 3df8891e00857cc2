"""An error bound, solved step by step; and the count of a class of linear rules."""

from decimal import Decimal, localcontext
from fractions import Fraction

from markova.data.exact import exact
from markova.report.document import Formula, Marked, Precise, Steps, Text
from markova.report.explanation import Explanation
from markova.theory.bounds import Bound
from markova.theory.counting import PRECISE, LinearRules, decimal

FORMULAS = {
    "two-sided": Formula("δ = 2·|H|·exp(-2·n·ε²)", r"\delta = 2\,|H|\,e^{-2n\varepsilon^2}"),
    "one-sided": Formula("δ = |H|·exp(-2·n·ε²)", r"\delta = |H|\,e^{-2n\varepsilon^2}"),
    "zero-error": Formula("δ = |H|·exp(-n·ε)", r"\delta = |H|\,e^{-n\varepsilon}"),
    "vc": Formula("δ = 4·(2en/d)^d·exp(-n·ε²/8)", r"\delta = 4\,(2en/d)^d\,e^{-n\varepsilon^2/8}"),
}


def write_bound(steps: Explanation, bound: Bound) -> None:
    form, n, unknown = bound.form, bound.n, bound.unknown
    growth_name = "ln|H|" if bound.hypotheses else "d·ln(2en/d)"
    overhead_name, power_name = f"ln({form.factor}/δ)", "ε" + "²" * (form.power == 2)
    rate: Text = () if form.rate == 1 else (form.rate, "·")
    with localcontext(PRECISE):
        delta = bound.delta if isinstance(bound.delta, Decimal) else decimal(exact(bound.delta))
        growth, overhead = bound.log_growth(n), (form.factor / delta).ln()
        decay = form.rate * exact(bound.epsilon) ** form.power
        known: dict[str, Text] = {
            "hypotheses" if bound.hypotheses else "vc_dimension": (
                f"|H| = {bound.hypotheses}, so " if bound.hypotheses else f"d = {bound.vc_dimension}, so at n = {n}, ",
                f"{growth_name} = ",
                Precise(growth),
            ),
            "delta": ("δ = ", bound.delta, f", so {overhead_name} = ", Precise(overhead)),
            "epsilon": ("ε = ", bound.epsilon, ", so ", rate, f"{power_name} = ", decay),
            "n": ("n = ", n),
        }
        lines, total = [line for name, line in known.items() if name != unknown], f"({growth_name} + {overhead_name})"
        if unknown == "n":
            least = (growth + overhead) / decimal(decay)
            lines.append((f"n ≥ {total} / (", rate, f"{power_name}) = ", Precise(least, max(11, len(str(n)) + 2))))
            lines += [(f"at n = {m} the bound on δ is ", Precise(bound.failure(m), 7)) for m in (n - 1, n) if m]
            steps.keep(least=least)
        elif unknown == "epsilon":
            lines.append(
                (f"{power_name} = {total} / (", rate, "n) = ", Precise((growth + overhead) / n / decimal(form.rate), 9))
            )
        elif unknown == "delta":
            exponent = Decimal(form.factor).ln() + growth - n * decimal(decay)
            lines.append((f"ln δ = ln {form.factor} + {growth_name} - n·", decay, " = ", Precise(exponent)))
        else:
            room = n * decimal(decay) - overhead
            lines.append((f"{growth_name} ≤ n·", decay, f" - {overhead_name} = ", Precise(room)))
            lines.append(("the largest that fits is ", *known[unknown]))
    steps.heading(f"The {bound.kind.replace('vc', 'VC')} bound")
    steps.say(f"With probability at least 1 - δ over n independent examples, {form.claim.format('ε')}, where")
    steps.add(FORMULAS[bound.kind], Steps(lines))
    steps.say(Marked(str(bound)))
    if unknown == "n":
        steps.say("So many examples suffice. The bound does not say that they are needed.")
    steps.keep(epsilon=bound.epsilon, delta=bound.delta, n=n, log_growth=growth)


def write_rules(steps: Explanation, rules: LinearRules) -> None:
    steps.heading("Counting the rules sign(w·x + b)")
    choices = f"Each of {rules.features} weights has {len(rules.weights)} values, and the bias has {len(rules.biases)}."
    steps.say(choices, " ", Marked(str(rules)))
    if rules.repeated and rules.size.count:
        steps.say(
            "That counts settings. With k weights of -1, a rule is always +1 if k ≤ b, and always -1 if fewer than -b "
            "weights are +1. All other rules differ, so the distinct functions are fewer by ",
            rules.repeated,
            ", a share of ",
            Precise(decimal(Fraction(rules.repeated, rules.size.count)), 3),
            ", and number ",
            rules.distinct,
            ".",
        )
    steps.keep(count=rules.size.count, log=rules.size.log, distinct=rules.distinct)
