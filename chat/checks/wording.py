"""The words by which the checks tell a claim from advice, a part from a whole and a "no" from "I cannot tell".

English is covered best. Where another language's word is missing, a claim is usually left unchecked.
"""

import re
from functools import lru_cache

from django.utils.text import slugify


def _any_of(words: str, unspaced: str = "") -> re.Pattern[str]:
    """Match whole words, or anywhere the phrases of scripts that have no spaces. Both are separated by `|`."""
    spaced = re.sub(r"\s*\n\s*", "", words)
    return re.compile(rf"(?<![\w.@-])(?:{spaced})(?![\w-])" + (f"|{unspaced}" if unspaced else ""), re.IGNORECASE)


ENGLISH = _any_of("the|is|are|of|and|have|has|with|you|your|which|what|how|our|we")
FOREIGN = _any_of(
    "der|das|und|ist|wie|welche|le|les|des|est|el|los|las|de|en|hay|il|di|sono|van|een|zijn|och|vem|nie|ma|var|dari",
    r"[^\W\x00-\x7f]",
)

# Questions

ABOUT_THE_ESTATE = _any_of(
    r"""we|our|ours|my|^which|^who|^list|^(?:is|are) (?:there|any\w*)|^any|^(?:does|do|can) any\w*|^find|
    in the graph|wir|unser\w*|gibt es|nous|nos|notre|y a-t-il|nuestr\w+|tenemos|^¿?hay|noss\w+|temos|^há|nostr\w+|
    abbiamo|^c'è|^(?:is|are) (?!it ).* (?:exposed|open|public|reachable|affected)|
    ^(?:does|can) (?!it |you |I |an? |the |aws ).* (?:have|read|reach|assume|access|write)|^¿?queda|^ci sono|onze|
    ^zijn er|есть ли|наш\w*|у нас""",
    "我们|我們|有.*吗|哪些|当社|ありますか|우리",
)
ASKS_FOR_ADVICE = _any_of(r"^(?:how (?:should|do|can|could|would|to)|what should|should|why|explain)")
ASKS_FOR_A_BREAKDOWN = _any_of(r"per|by|break\w*|group|tally|pro|par|por")
ASKS_TO_COMPARE = _any_of(r"more than onc?e|twice|duplicates?|repeat\w*|in common|agree|overlap\w*|in both")
ASKS_FOR_A_LIST = _any_of(
    r"""which|who|list|per|breakdown|show|find|give me|name the|table|what are|what \w+s (?:do|are|have|can)|
    what can|what is exposed|welche\w*|wer|liste|listez|pro|quel(?:le)?s|qui|qué|cuáles|quién\w*|lista\w*|quais|
    quem|quali|chi|welke|wie heeft|vilka|które|kto|hangi|какие|кто|список|من هم""",
    "哪些|列出|谁|どれ|どの|一覧|誰|어떤|목록|누구",
)
ASKS_FOR_A_CHOICE = _any_of(
    r"""top|first|most|least|\w{3,}est(?<!test)(?<!guest)(?<!request)|worst|best|few|some|examples?|sample|probably|
    likely|look like|^what should|would you|priorit\w+|which one|main|am \w+sten|en fazla|ältesten|plus \w+|einige|
    le plus|quelques|más|algun\w+|mais|più""",
    "最|いくつか|가장",
)

# Answers

_BY_EXAMPLE = r"""including|includes?|such as|for (?:example|instance)|e\.g|among (?:them|others)|examples?|a few|
    some of|top|first|notabl\w+|etc|most \w+|worst|oldest|newest|largest|highest|darunter|z\. ?b|beispiel\w*|dont|
    notamment|par exemple|incluid\w+|incluyendo|entre ell\w+|por e[jx]emplo|incluindo|tra cui|ad esempio|waaronder|
    bland annat|w tym|включая|например"""
_IN_SO_MANY_WORDS = r"""sample|at least(?! \d+\.)|the rest|remaining|
    not (?:shown|listed|all|complete|the (?:whole|full))|left out|omit\w*|partial\w*|only (?:a )?part|
    (?:lists?|results?|this|it) (?:is|are|was|may be) incomplete|trunca\w+|cut|capped|limited|fetched|
    (?:row|query|a) limit|limit (?:of )?\d+|stopped (?:at|there)|too many|showing|shown|of them:|highlights|so far|
    (?:first|top) (?:\d+|few)|ersten|mindestens|weitere\w*|unvollständig|gekürzt|bricht|begrenzt|auszug|au moins|
    premi[eè]re?s|incompl(?:et|ète|et[ao])|limitée?|tronqu\w+|autres|al menos|pelo menos|primer[oa]s|primeir[oa]s|
    parcial|almeno|prim[ie]|minstens|eerste|co najmniej(?! do)|не менее|первые|неполн\w+"""
SAYS_IT_IS_A_PART = _any_of(
    _IN_SO_MANY_WORDS, r"(?<!\w)(?:…|\.\.\.)|至少|部分|前\s*\d|截断|一部|少なくとも|最初の|上位|일부|최소"
)
SO_MANY_MORE = _any_of(r"(\d+|\w+ty|two|three|four|five|six|seven|eight|nine|ten|many|are|be|and) (?:more|others?)")
GIVES_EXAMPLES = _any_of(_BY_EXAMPLE, "包括|例如|など|포함|शामिल")
A_PART = re.compile("|".join(each.pattern for each in (SAYS_IT_IS_A_PART, SO_MANY_MORE, GIVES_EXAMPLES)), re.IGNORECASE)
ALL = _any_of(
    r"all|every|only|none|in total|complete|entire|alle|insgesamt|tou(?:te)?s|tod[oa]s|tutt[ie]|все",
    "所有|全部|すべて|모든",
)
DENIAL = _any_of(
    r"""^\W*no|no(?! problem| worries| doubt| longer| need| more than| matter)(?= \w)|none|nothing|nobody|zero|
    (?:not|n't|\w+n't) (?:\w+ ){0,2}any\w*|(?:not|\w+n't) (?:affected|exposed|vulnerable|found|reachable|public)|
    all clear|cannot (?:read|reach|access|assume|write)|^\W*0(?= \w)|nein|kein\w*|niemand|^non|aucun\w*|
    ning[uú]n\w*|nadie|^não|nenhum\w*|nessun\w*|^nee|geen|^nej|inga|ingen|^nie|żad\w+|brak|^hayır|hiçbir|yok|нет|
    ни од\w+|не найден\w*|^لا""",
    "没有|未发现|不存在|いいえ|ありません|見つかりません|없습니다|아니요",
)
UNDETERMINED = _any_of(
    r"""
    (?:cannot|can't|could not|couldn't|unable to|not able to|no way to) (?:be )?(?:tell|say|determined?|confirm\w*|
    answer\w*|verif\w+|check\w*|know|rule|run|query|see)|
    undetermined|not evidence|tell us anything|unknown|inconclusive|unclear|do(?:n't| not) know|
    (?:not|never|n't|\w+n't) (?:been |yet |being )?(?:synced|ingested|collected|recorded|loaded|imported|scanned)|
    no (?:\w+ ){0,3}(?:data|label|nodes|property|information)|(?:does not|doesn't) (?:mean|prove|record|cover|hold)|
    not (?:proof|in the graph|an all)|failed|timed out|denied|permission to|unavailable|
    nicht (?:feststell\w+|sagen|beurteil\w+|synchronisiert)|unklar|keine \w*-?daten|impossible de|ne peux pas|
    indétermin\w+|pas (?:été )?synchronis\w+|no (?:puedo|se puede|es posible)|indetermina\w+|
    não (?:posso|é possível)|non (?:posso|è possibile)|niet (?:vaststellen|zeggen)|невозможно|не могу""",
    "无法|未同步|判断できません|確認できません|不明|수 없",
)
ADVICE = _any_of(
    r"""(?:you|we|I|it|that|this)(?: (?:could|would|will|might|can)|'d|'ll)|should|may(?! be)|must|recommend\w*|
    suggest\w*|consider|typical\w*|usual\w*|normally|by default|according to|allows up to|maximum|minimum|quota|
    within|every|target|expects?|requires?|calls for|takes?|aim|plan to|^\W*(?:then |also |next,? )?(?:add|allow|
    set|use|run|rotate|enable|enforce|restrict|limit|keep|wait|require|try|upgrade|move|switch|schedule|give|reduce|
    block|close|open|deactivate|disable)|sollte\w*|bis zu|erlaubt|empf\w+|innerhalb|devr\w+|recommand\w+|deber\w+|
    recomi?end\w+|consigli\w+|рекоменд\w+""",
    "建议|推奨|권장",
)
A_TOOL_OR_SETTING = _any_of(
    r"""^\W*(?:then |also )?(?:use|run|try|set|enable|turn on|check that|see|install|add|attach)|install|consider|
    turn on|replace\b.{0,30} with|sets?|
    (?:and|or|to|can|could|should) (?:use|run|add|enable|attach|install|try|set|test)|
    (?:move|switch|upgrade)\b.{0,30} to|(?:config|managed) rule|tools?|header|flag|option|command|module|setting|
    scanner|acl|docs|documentation"""
)
A_PROPOSAL = _any_of(
    r"""create|suggest|propose|rename|renumber|something like|(?:name|call) it|a new|a dedicated|a separate|
    placeholder|erstell\w+|cré\w+|crear?|criar?"""
)
AN_EXAMPLE = _any_of(r"e\.g|like|such as|for example|say|z\. ?b|par exemple|por e[jx]emplo")
ROUGHLY = _any_of(
    r"""about|around|roughly|approx\w*\.?|nearly|almost|some|(?<!s )(?<!spread )over|under|than|least|close to|ca\.|
    circa|rund|etwa|fast|knapp|über|environ|près de|plus de|unos|unas|cerca de|casi|más de|aproximadamente|ongeveer|
    około|около|примерно""",
    "[~≈约約약<>≥≤]",
)
A_THRESHOLD = _any_of(r"than|above|below|over|under|since|before|after|between|or (?:more|higher|later|less)", "[<>≥≤]")
OUT_OF = _any_of(
    r"(?:(?:out )?of|von|der|dari|sur|de|des|su|van|av|z|из|among)"
    r"(?: (?:the|your|our|its|their|all|some|about|these|those|den|los|las|les|[\w-]+'s))?"
)
BEFORE_A_WHOLE = re.compile(
    r"(?i)(?:^\W*|[,;:(] ?|[0-9%]\)?(?: [\w-]+){0,3} |\b(?:none|one|each|all|any|half|most|neither|both|some|out|"
    r"t(?:wo|hree|en|welve)|f(?:our|ive)|s(?:ix|even)|eight|nine|eleven)(?: [\w-]+){0,3} )$"
)
OF_THOSE = re.compile(r"(?i) (?:of (?:them|those|these|which|the|our|your)|davon|d'entre|de ell[oa]s)\b")
BEFORE_A_TOTAL = re.compile(
    r"(?i)(?:\b(?:all(?: the| your| our)?|total(?: of| de|:)?|overall:?|allen?|insgesamt|tous les|toplam|всего|कुल) |"
    r"共有? ?|合計|총 )$"
)
AFTER_A_TOTAL = re.compile(
    r"(?i)(?: [\w-]+){0,3} (?:in (?:all|total)|overall|altogether|insgesamt|au total|en total)\b"
)
AN_AVERAGE = _any_of(r"average|mean|median|each|apiece|per|durchschnitt\w*|moyenne|promedio|média", "平均")
REMAINDER = _any_of(
    r"""others?|another|remaining|rest|more|fewer|less|leav\w+|ahead|behind|übrigen|weitere\w*|autres|otr[oa]s|
    restantes|outr[oa]s|altr[ei]""",
    "其余|残り",
)
NEGATION = _any_of(
    r"""no|not|none|\w+n't|cannot|never|without|lack\w*|missing|off|disabled|false|need\w*|gaps?|fail\w*|un\w+ed|
    non-\w+|private|leav\w+"""
)
EXCEPT = _any_of(r"not|\w+n't|non-\w+|outside|other than|except|besides|apart from|nicht|non|hors|fuera")
TOGETHER = _any_of(r"so|together|combined|between them|both|or|total|sum|makes|in all|altogether|oder|ou|o")
WORKS_OUT = _any_of(
    r"""so|that is|would|need|short|overdue|more|fewer|less|left|leav\w+|others?|another|remain\w*|rest|together|
    difference|ahead|behind|\w+er than|\w+er als|also|donc|quindi|übrigen|weitere\w*|autres|otr[oa]s|restantes|
    outr[oa]s|altr[ei]""",
    "其余|残り",
)
SUPPOSES = _any_of(
    r"""if|how many more|how (?:far|overdue|much longer)|leaves?|left|suppose|assuming|leaving out|excluding|target|
    wenn|si|se"""
)
RULED_OUT = _any_of(r"ruled out|near miss(?:es)?|excluded|but (?:is|are) not")
CLAIMS_A_LOOK = _any_of(
    r"(?:all|der|of the) [0-9]+|"
    r"I (?:found|checked|see|looked)|in the graph|the graph (?:has|holds|shows)|"
    r"(?:last|the) sync|checked|(?:none|neither|geen|aucun) (?:of|van|des)"
)
FUNCTION_WORD = _any_of(
    r"""a|an|the|is|are|was|were|be|been|do|does|did|\w+n't|has|have|had|can|could|will|would|of|in|on|at|to|by|for|
    from|with|without|across|out|over|per|that|which|who|whose|where|and|or|but|so|as|still|also|now|each|all|there|
    here|it|its|they|them|their|those|these|this|we|our|you|your|not|no|only|just|any|some|than|how|what|many|sind|
    ist|hat|haben|von|der|die|das|und|mit|sont|ont|les|des|dans|son|están|tienen|los|las|con|sin|são|van|het|zijn"""
)
_FILLER = _any_of(
    r"""yes|aws|found|finds?|holds?|total|overall|currently|exists?|shows?|graph|others?|more|distinct|different|
    unique|name|one"""
)
# Results are in English, and an answer in another language counts by these.
_IN_ENGLISH = {
    word: english
    for english, words in {
        "critical": "kritisch kritische kritischen critique critiques critica criticas critico criticos critici",
        "high": "hoch hohe hohem hohen haute hautes elevee elevees alta altas alto altos alte alti",
        "medium": "mittel mittlere mittlerem moyenne moyennes media medias medio medios",
        "low": "niedrig niedrige basse basses faible faibles baja bajas baixa baixas",
        "accounts": "konto konten compte comptes cuenta cuentas conta contas",
        "users": "people benutzer nutzer utilisateurs usuarios utenti gebruikers",
        "likely": "definitely certainly certain confirmed",
        "possible": "possibly maybe",
        "roles": "rollen ruoli papeis",
        "instances": "instanzen instancias istanze",
        "public": "offentlich offentliche offentlichen openbaar pubblici pubbliche",
    }.items()
    for word in words.split()
}

_NUMBER_WORDS = """
    two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen
    zwei drei vier fünf sechs sieben acht neun zehn - zwölf
    deux trois quatre cinq - sept huit neuf dix onze douze
    dos tres cuatro cinco seis siete ocho nueve diez - doce
    dois três quatro - - sete oito nove - - doze
    - tre quattro cinque - sette otto - dieci undici dodici
    twee drie - vijf zes zeven - negen tien - twaalf
    два три четыре пять шесть семь восемь девять десять
"""
WORDS_OF_OTHER_LANGUAGES = ("ten", "nine")
NUMBERS = {
    word: value
    for language in _NUMBER_WORDS.strip().splitlines()
    for value, word in enumerate(language.split(), 2)
    if word not in ("-", "onze", "dos", "sept")  # These are also "our", "of the" and September.
}

# What a question may ask about, and the words that a call which looked at it would have in its query or its rows.
_SUBJECTS = {
    re.compile(rf"(?i)(?<![a-z-])(?:{asked})s?(?![a-z-])"): re.compile(f"(?i){looked}")
    for asked, looked in {
        "bucket|s3": "bucket|s3|storage",
        "instance|ec2|server|vm": "instance|ec2|compute|machine|securitygroup|host",
        "snapshot": "snapshot",
        "function|lambda": "lambda|function",
        "database|rds": "rds|database|sql|dynamo",
        "repo|repositorie|repository": "repo|github",
        "role": "role|principal",
        "user": "user|principal|human",
        "cluster|eks": "cluster|eks|kubernetes",
        "secret": "secret",
        "volume": "volume",
        "load balancer": "balancer|elb",
        "cve|vulnerability|vulnerabilitie": "cve|vuln|finding|alert|depend|package",
        "rdp|ssh|port": "port|rule|permission",
        "key": "key",
    }.items()
}
_CAMEL = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def subjects(text: str) -> list[re.Pattern[str]]:
    return [looked for asked, looked in _SUBJECTS.items() if asked.search(text)]


@lru_cache(4096)
def in_english(word: str) -> str:
    plain = word if word.isascii() else slugify(word)
    return _IN_ENGLISH.get(plain, plain or word)


@lru_cache(4096)
def _stem(word: str) -> str:
    if FUNCTION_WORD.fullmatch(word) or _FILLER.fullmatch(word) or word in NUMBERS:
        return ""
    return re.sub(r"^un(?=\w{3,}ed$)|s$", "", in_english(word))[:4]


def stems(text: str) -> set[str]:
    """Give the first letters of each word that says something, with labels such as `AWSS3Bucket` taken apart."""
    words = re.findall(r"[^\W\d_\u2e80-\ud7ff]{3,}", _CAMEL.sub(" ", text).lower())
    return {stem for word in words if (stem := _stem(word))}
