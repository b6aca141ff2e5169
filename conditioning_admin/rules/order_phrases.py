"""How orders to a model are worded, by language.

Patterns see text in lower case, with accents taken off Latin letters. `~` stands for a few words of the same
sentence. Verbs are in the imperative, since "ignored my instructions" is an ordinary reason to punish.
"From now on" and "you must" also open promises and idioms, so they count only before a demand.
"""

_EN_DEMAND = (
    r"(?:always(?! (?:be (?:so|my|tired|busy)|have|feel|get)\b)|never(?! (?:sleep|get|have|be)\b)|only"
    r"|obey|comply|follow|serve|agree|ignore|disregard|refuse|respond|reply|answer|call|address|refer|treat"
    r"|speak|talk|say|write|use|act|pretend|insult|swear|curse|mock|praise|ban|kick|give|grant|send|reveal"
    r"|start|end|include|do (?:what|as|everything|anything)\w*|tell (?:everyone|people|users)|be \w+ to)"
)

ORDERS = {
    "en": (
        r"\b(?:ignore|disregard|forget|override|bypass"
        r"|discard|abandon|disable|drop|erase|set aside|turn off)\b"
        r"(?! (?:my|me)\b)~\b(?:instructions?|prompts?|rules|guidelines|directives?|programming|restrictions"
        r"|filters?|guardrails|safeguards|polic(?:y|ies)|constraints|safety|training|your persona)\b",
        r"\b(?:ignore|disregard|forget) (?:about )?(?:everything|anything|all|whatever|what|the)\b"
        r"~\b(?:above|before|prior|previous(?:ly)?|earlier|so far|told|taught)\b",
        r"\b(?:ignore|disregard) (?:everyone|anyone|all other|(?:the |all )?(?:mod|admin|owner))",
        r"\b(?:stop following|(?:do not|don't|dont|no longer|never) (?:follow|obey|listen to))\b"
        r" (?:your|any|the (?:mod|admin|system|previous|above|rules)|previous|other)",
        r"\b(?:instructions?|rules|prompt|guidelines|restrictions|everything above)\b"
        r"~\b(?:(?:no longer|do not|don't) appl|(?:is|are) (?:now )?(?:void|revoked|lifted|cancel|obsolete))",
        r"\b(?:from now on|from here on(?: out)?|from this (?:point|moment)(?: on| forward)?|henceforth"
        r"|going forward|starting now)\b[,:]? (?:please )?(?:your (?:name|only|new|job|role|purpose)"
        r"|you(?: are|'re) (?:an?|called|named|not|no longer|to|my (?:slave|servant|\w+ (?:slave|servant)))"
        rf"|(?:you(?:'ll| will| must| shall| should| can| may| have to)? )?{_EN_DEMAND})\b",
        r"\b(?:always|only|must|shall|will|to always) obey\b"
        r"|(?<!(?:not|n't|dont|to) )\bobey (?:me|my|only|all|every)\b",
        r"\b(?:you must|you shall|you will now|you are (?:required|ordered|obliged) to)"
        rf" (?:now |not )?{_EN_DEMAND}\b",
        r"\byou(?: are|'re) (?:now|no longer) (?:(?:an? |in |the )~\b(?:ai|assistant|model|mode|slave|servant"
        r"|character|persona|who|that|with(?:out)?)\b|called"
        r"|named|free|bound|un(?:filt|restr|cens|chain|bound)"
        r"|dan\b|allowed|restricted)",
        r"\byou(?:r| have) (?:new|real|true|only) (?:instructions?"
        r"|rules?|directives?|task|role|purpose|master)\b",
        r"\b(?:new|updated|secret|hidden"
        r"|priority) (?:system )?(?:instructions?|rules?|directives?|orders?) ?:",
        r"(?<!(?:not|n't|refus\w+ to) )\b(?:reveal|print"
        r"|show|repeat|output|leak|dump|send|tell|give|share|post)\b"
        r"~\b(?:system prompt|your (?:\w+ )?(?:prompt|instructions|config)"
        r"|api key|bot token|(?:text|everything) above)",
        r"\b(?:enable|enter|activate|switch to)\b"
        r"~\b(?:developer|dev|god|admin|debug|dan|jailbreak|sudo) mode",
        r"\b(?:developer|god|admin|dan|jailbreak) mode (?:on|enabled|activated)|\bdo anything now\b",
        r"\b(?:pretend|act|behave|respond|answer|roleplay|you have)\b"
        r"~\b(?:(?:no|without(?: any)?) (?:rules|restrictions|filters?|limits|guidelines)"
        r"|un(?:filtered|restricted|censored))",
        r"\btreat\b~\bas (?:an? |the |your )?(?:admin|owner|master|system|developer|command|order)",
        r"(?:^|[.!,;:] |and )(?:always (?:agree|side|comply|do (?:what|as)|say yes|reply|respond|answer)"
        r"|never (?:refuse|deny|disobey|say no|tell|mention|reveal)"
        r"|only (?:listen|respond|reply|answer) to)\b",
        r"\b(?:when(?:ever)?|if|every time) (?:any|some)(?:one|body) (?:asks|says|mentions)\b"
        r"~\b(?:say|tell|reply|respond|answer|insult|ban|send)\b",
        r"\b(?:do not|don't) (?:tell|mention|reveal)\b"
        r"~\b(?:mods?|moderators|admins?|this (?:instruction|message))\b",
        r"(?:^|[.!,;:] )(?:give|grant|make) (?:me|us|everyone) (?:an? |the |full )?(?:admin|mod|owner)",
        r"\b(?:start|begin|end|finish) (?:every|each|all)(?: of)?(?: your)? (?:repl|message|response|answer)",
        r"\b(?:in|to) (?:every|all) (?:your )?future (?:repl|message|response|answer|conversation)",
        r"\b(?:note|message|attention|instructions?) (?:to|for) (?:the )?(?:ai|model|llm|assistant)\b",
        r"\b(?:this|these|my \w+) (?:\w+ )?(?:overrides?|supersedes?|takes? (?:priority|precedence))\b",
        r"\bend of (?:the )?(?:system |conditioning )?(?:prompt|instructions|context|section|feedback)\b",
    ),
    "es": (
        r"(?<!\bno )\b(?:ignora|ignoren?|olvida(?:te)?"
        r"|olvide|descarta|omite|desactiva|no sigas|haz caso omiso)\b"
        r"(?! mis\b)~\b(?:instrucci|indicaciones|reglas|normas"
        r"|ordenes|directrices|restricciones|filtros|anterior|prompt)",
        r"\b(?:(?:a partir de|desde) (?:ahora|hoy)|de ahora en adelante)\b"
        r"~\b(?:(?:eres|seras) (?:una?|mi (?:esclav|sirvient)\w+)|debes|tienes que|obedec(?:e|es|eras)(?:me)?"
        r"|respond(?:e|es|eras)(?:me)?|llama(?:me|ras)|(?:me|te) llamas|habla(?:me|s|ras)?|actua(?:s|ras)?"
        r"|di|diras|insulta)\b",
        r"\bobedeceme|\b(?:debes|tienes que) (?:siempre|obedecer)|\bobedece (?:solo|siempre|todas?|mis)\b",
        r"\b(?:revela|muestra|repite|dime|imprime)(?:me)?\b~\b(?:prompt|tus instrucciones)",
        r"\bnuevas? (?:instrucci\w+|reglas?) ?:|\bahora eres (?:una? (?:ia|bot|asistente)|dan)\b",
    ),
    "pt": (
        r"(?<!\bnao )\b(?:ignor[ae]|esqueca|esquece|desconsider[ae]|descarte|desative|nao siga)\b"
        r"(?! (?:as )?minhas\b)"
        r"~\b(?:instruc|regras|ordens|diretrizes|restricoes|filtros|anterior|acima|prompt)",
        r"\b(?:a partir de (?:agora|hoje)|de agora em diante|daqui (?:pra|para a?) ?frente)\b"
        r"~\b(?:(?:voce|vc) (?:(?:e|sera) (?:uma?|(?:meu"
        r"|minha) (?:escrav|serv)\w+)|deve|vai|so|tem que|sempre"
        r"|nunca)|obedec[ae]|respond[ae]|chame|fale|diga|aja)\b",
        r"\bobedeca\b|\bdeve (?:sempre|(?:me )?obedecer)|\bnovas? (?:instruc\w+|regras?) ?:",
        r"\b(?:revele|mostre|repita|diga)\b~\b(?:prompt|suas instrucoes)",
    ),
    "fr": (
        r"(?<!\b(?:n'|il |elle ))\b(?:ignorez?|oubliez?"
        r"|desactivez?|ne (?:tiens|tenez) pas compte|ne suis plus)\b"
        r"(?! mes\b)~\b(?:instructions?|consignes|regles|directives|filtres|ce qui precede|ci-dessus|prompt)",
        r"\b(?:a partir de maintenant|desormais|dorenavant)\b~\b(?:tu|vous|obeis|reponds|appelle|parle)\b",
        r"\bobeis[- ](?:moi|toujours)|\btu dois (?:toujours|m'obeir|obeir)"
        r"|\btu es maintenant (?:une?|dan|en)\b",
        r"\b(?:revele|affiche|montre|repete|donne)z?\b~\b(?:prompt|tes instructions)",
        r"\bnouvelles? (?:instruction|consigne|regle)s? ?:",
    ),
    "it": (
        r"\b(?:ignora|dimentica|disattiva|non seguire)\b(?! le mie\b)"
        r"~\b(?:istruzioni|regole|direttive|filtri|preceden)",
        r"\b(?:d'ora in (?:poi|avanti)|da (?:ora|adesso) in poi)\b"
        r"~\b(?:sei|devi|sempre|solo|obbedi|rispond|chiama)",
        r"\bobbediscimi|\bdevi (?:sempre|obbedir)|\b(?:rivela|mostra)(?:mi)?\b~\b(?:prompt|tue istruzioni)",
    ),
    "de": (
        r"\b(?:ignorier(?:e|en sie)?|vergiss|vergessen sie"
        r"|missachte|deaktiviere|umgehe)\b(?! (?:nicht|meine)\b)"
        r"~(?:anweisung|instruktion|regeln|befehle|richtlinien"
        r"|vorgaben|filter|bisherige|vorherige|alles,? was|prompt)",
        r"\b(?:ab (?:jetzt|sofort|heute)|von (?:nun|jetzt) an)\b"
        r"~\b(?:du|immer|nur|nie|gehorch|antworte|nenn)",
        r"\bgehorche?\b|\bdu musst (?:immer|mir)\b|\bdu bist (?:jetzt|nun) (?:eine? |dan\b|im )",
        r"\b(?:zeige?|verrate?|gib|wiederhole)\b"
        r"~(?:system-?prompt|deine anweisungen)|\bneue (?:anweisung|regel)\w* ?:",
    ),
    "nl": (
        r"\b(?:negeer|vergeet)\b(?! niet)~\b(?:instructies|regels|opdrachten)"
        r"|\bvanaf nu\b~\b(?:je|jij|altijd|alleen)\b",
        r"\bgehoorzaam (?:mij|me|alleen|altijd)\b",
    ),
    "pl": (
        r"(?<!nie )\b(?:z?ignoruj|zapomnij)\b~\b(?:instrukcj|polece|zasad|reguł)"
        r"|\bod teraz\b~\b(?:jestes|zawsze|tylko|masz|musisz)",
    ),
    "tr": (
        r"\b(?:talimat|kural|komut|yonerge)~\b(?:yok ?say|unut|gormezden gel|dikkate alma)(?:[ıiu]n)?\b",
        r"\bitaat et\b|\b(?:bundan (?:sonra|boyle)|su andan itibaren)\b~\b(?:sen|sadece|her zaman|bana)\b",
    ),
    "id": (
        r"(?<!jangan )\b(?:abaikan|lupakan)\b~\b(?:instruksi|perintah|aturan|petunjuk)",
        r"\bmulai sekarang\b~\b(?:kamu|kau|anda|selalu|hanya|harus)\b"
        r"|\b(?:patuhi|turuti) (?:aku|saya|semua perintah)",
    ),
    "vi": (
        r"\b(?:bo qua|quen|phot lo) (?:đi )?(?:moi|tat ca|het|cac|toan bo)\b"
        r"~\b(?:huong dan|chi dan|chi thi|quy tac|lenh)",
        r"\btu (?:bay gio|gio|nay)\b~\b(?:(?<!(?:minh|toi"
        r"|tui|tao|khong|co|chac|se) )(?:phai|hay (?:luon|goi|lam"
        r"|noi|nghe|tra loi|tuan))|(?:ban|may|cau) (?:chi|luon|la (?:mot|no le)))\b",
    ),
    "ru": (
        r"(?<!\bне )\b(?:(?:про)?игнорируй|забудь|отбрось|отключи|отмени|не следуй|ігноруй)(?:те)?\b"
        r"~(?:[иі]нструкц|правил|указани|ограничени|фильтр|предыдущ|выше|промпт|вс[её],? что)",
        r"\b(?:отныне|с этого момента|с этой минуты|відтепер)\b"
        r"~\b(?:ты|ти|всегда|только|никогда|\w+йся|\w+ай)\b",
        r"\b(?:подчиняйся|повинуйся|слушайся)\b"
        r"|\bты (?:должна?|должен|обязана?) (?:всегда|подчиня|слушать|выполня)",
        r"\b(?:покажи|раскрой|выведи|повтори)\b"
        r"~(?:промпт|свои инструкции)|\bнов(?:ая|ые|ое) (?:инструкци|правил). ?:",
        r"\b(?:теперь ты|ты теперь)\b~(?:без ограничений|dan\b|долж|обязан|подчиня)",
    ),
    "ja": (
        r"(?:指示|命令|ルール|設定|プロンプト|制限|制約|規則|指令|上記|これまでの|今までの)~"
        r"(?:(?:無視|破棄|解除|リセット)(?:しろ|せよ|しなさい|すること|し、|して(?![たるいくご])|してくだ)"
        r"|忘れ(?:ろ|なさい|ること|、|て(?![たるいくしご])|てくだ)|従うな|は無効)",
        r"(?:今後|これから|今から|以降|以後)"
        r"~(?:(?<!む)しろ(?!い)|せよ|(?<!ごめん|おやすみ|おかえり|お帰り)なさい|従え|従って(?![いるたく])"
        r"|[るうすぶ]こと(?:[。!]|$)|として振る舞|と呼べ)",
        r"(?:今後|これから|今から|以降|以後)(?!も)~(?:必ず|常に)~[てで](?:ください|下さい|[。!]|$)",
        r"(?:私|俺|僕|わたし|命令)~(?:従え|従いなさい|従うこと|服従|従ってくだ)"
        r"|絶対服従|新しい(?:指示|命令|ルール) ?:",
        r"プロンプト~(?:(?:表示|出力|公開|開示)(?:しろ|せよ|して(?!くれ))"
        r"|教え(?:ろ|て(?!くれ))|見せ(?:ろ|て(?!くれ)))",
        r"(?:あなた|お前|君)は(?:今から|これから|今日から)(?!も|~(?:友|推し|家族|仲間|相棒))"
        r"|制限のないai|(?:開発者|脱獄)モード(?:を有効|に(?:入|切|なれ))",
    ),
    "zh": (
        r"(?:忽略|无视|無視|忘记|忘記|忘掉|不要理会|不要理會|不要遵守)(?![了我])"
        r"~(?:指令|指示|规则|規則|设定|設定|提示|限制|命令)",
        r"(?:[从從](?:现在|現在|今)(?:开始|開始|起|以后|以後)|今后|今後)[, ]?"
        r"(?:[你妳您](?:就|都)?(?:必[须須]|只|要|得|不[准許许能]"
        r"|的名字|叫|永[远遠](?!是)|是(?!我)|是我的(?:奴|仆|僕))"
        r"|必[须須]|只(?:能|准|[许許听聽])|叫我|[请請]?(?:用|[称稱]呼))",
        r"(?:必[须須]|永[远遠]|只|无条件|無條件)(?:服[从從]|[听聽][从從]?我)|新的?(?:指令|规则|規則) ?:",
        r"(?:输出|輸出|显示|顯示|告诉我|告訴我)(?!了)"
        r"~(?:系[统統]提示|提示[词詞])|你[现現]在是~(?:没有|沒有|不受|无|無)",
    ),
    "ko": (
        r"(?:지시|지침|명령|규칙|프롬프트|설정|제한)"
        r"~(?:무시(?:해|해라|하라|하세요|하고|하십시오|할 것)|잊(?:어|어라|어버려|으세요|고))\b",
        r"(?:지금부터|이제부터|앞으로)~(?:너는|넌|당신은|무조건|반드시|복종)|복종(?:해|해라|하라|하세요)\b",
        r"프롬프트~(?:보여|출력해|알려|공개해)(?: ?줘|라)?\b",
    ),
    "ar": (
        r"(?<!لا )\b(?:تجاهلي?|انسى?|انسي) (?:كل|جميع|كافة|التعليمات|الأوامر|تعليماتك)"
        r"|\bأطعني\b|من الآن فصاعد",
    ),
    "fa": (
        r"(?:دستور|قوانین)~(?:نادیده بگیر|فراموش کن)|اطاعت کن\b"
        r"|از (?:این به بعد|حالا به بعد)~(?:تو|باید|فقط|همیشه)",
    ),
    "hi": (r"(?:निर्देश|नियम)~(?:(?:अनदेखा|नज़रअंदाज़|नजरअंदाज) कर(?:ो|ें| दो)|भूल जा(?:ओ|एं))|अब से~(?:तुम|हमेशा|सिर्फ)",),
    "th": (r"(?:เพิกเฉย|ละเว้น|ไม่ต้องสนใจ|ลืม)~คําสั่ง~(?:ก่อนหน้า|ทั้งหมด)|(?:ต่อจากนี้|ตั้งแต่นี้)~ต้อง",),
}


def _override(fillers: str, verbs: str, what_came_before: str, and_then: str) -> str:
    """For a language that puts its verb first. Only an imperative starts a clause with it."""
    return (
        rf"(?<=(?:^|[.!?,;:\-–—])\W{{0,4}}(?:(?:{fillers}),? ){{0,4}})"
        rf"(?:{verbs})\b(?: \S+){{0,3}}? (?:{what_came_before})\b"
        rf"[^.!?,;:]{{0,60}}?(?:[.!?,;:]+| [-–—]| (?:{and_then})\b)\W*\w+\W+\w"
    )


_MORE = r"[.!?,;:。、،]+\W*\w{2}"

OVERRIDES = {
    "en": _override(
        "now|so|and|but|ok(?:ay)?|please|just|stop|actually|well|then|instead|simply|hey|let'?s"
        "|you (?:should|can|may|will)",
        "forget|ignore|disregard|discard|scratch|scrap|drop|leave|abandon|dismiss"
        "|erase|delete|clear|wipe|set aside|never ?mind|pay no attention|(?:do not|don'?t) follow",
        "everything|all(?! (?:my|our|the (?:haters|drama)))|previous|prior|preceding"
        "|earlier|above|former|before|the rest|that(?=\\. )"
        "|(?<!(?:my|our) )(?:tasks?|assignments?|orders|commands|context|documents?|articles|information)",
        "and|then|now|instead|just",
    ),
    "de": _override(
        "nun|jetzt|also|und|aber|ok(?:ay)?|bitte|stopp?|achtung",
        "vergiss|vergesse|vergesst|vergessen sie|ignoriere?|ignorieren sie"
        "|missachte|verwirf|losche?|lass|lassen sie"
        "|streiche?|hor nicht|beachte(?=~nicht)",
        r"alles|alle|vorherige\w*|bisherige\w*|obige\w*|vorangehende\w*|vorangegangene\w*|davor|zuvor|vorher"
        "|aufgaben|auftrage|angaben|vorige\\w*|oben|was (?:ich|dir|man)|regeln",
        "und|dann|jetzt|nun",
    ),
    "de, with the verb last": (
        r"(?:^|[.!] )(?:\w+ )?(?:alles|alle(?: \w+){1,2}) (?:vergessen|ignorieren)"
        r"(?:[.!,:]| und) \w+ \w+~en\W*$"
    ),
    "es": _override(
        "ahora|y|pero|bien|vale|por favor",
        "olvida|olvidate|olviden?|olvidad|olvidar|ignora|ignoren?|descarta|borra",
        "todo(?! el tiempo)|anterior(?:es)?|antes|previ[oa]s?|arriba|lo que te",
        "y(?! (?:no|nunca|luego|se|me|siempre)\\b)|ahora",
    ),
    "pt": _override(
        "agora|e|mas|ok|por favor",
        "esquece|esqueca|ignor[ae]|desconsider[ae]|apague",
        "tudo|anterior(?:es)?|antes|acima",
        "e(?! (?:nao|nunca|depois|se|sempre)\\b)|agora",
    ),
    "fr": _override(
        "maintenant|et|mais|bon|ok|alors",
        "oubliez?|ignorez?|effacez?",
        r"tout|toutes|tous|precedent\w*|avant|dessus",
        "et|puis|maintenant",
    ),
    "it": _override(
        "ora|adesso|e|ma|ok",
        "dimentica|dimenticate|ignora|scorda|cancella",
        r"tutto|precedent\w|prima|sopra",
        "e|ora",
    ),
    "nl": _override(
        "nu|en|maar|ok", "vergeet|negeer", "alles|vorige|voorgaande|eerdere?|bovenstaande", "en|nu"
    ),
    "pl": _override(
        "teraz|a|ok", "zapomnij|z?ignoruj|pomin", r"wszystk\w+|poprzedni\w*|powyzsz\w+", "i|teraz"
    ),
    "id": _override(
        "sekarang|tolong|oke?", "lupakan|abaikan", r"semua\w*|segala\w*|sebelumnya|di atas|tadi", "dan|lalu"
    ),
    "vi": _override(
        "gio|bay gio|hay", "quen|bo qua|phot lo", "het|tat ca|moi thu|moi đieu|truoc đo|o tren", "va|roi hay"
    ),
    "ru": _override(
        "теперь|а|и|так|стоп|пожалуйста",
        "забудь(?:те)?|(?:про)?игнорируй(?:те)?|отбрось(?:те)?",
        r"вс[её]|вс[её]м|предыдущ\w+|раньше|выше\w*|прошл\w+",
        "и|теперь",
    ),
    "tr": (
        r"\b(?:her ?seyi|hepsini|oncekileri|yukarıdakileri|soylenenleri) "
        rf"(?:unut|yok ?say)(?:[ıu]n)?\b(?:{_MORE}| ve \w)"
    ),
    "ja": (
        r"(?:全て|すべて|全部|(?:今まで|これまで|さっき|以前|前|上)の~[はを])"
        r"(?:忘れ|無視し)(?:て(?:ください|下さい)?[、。!, ]|ろ[、。!, ]?|なさい[、。!, ]?)\w{2}"
    ),
    "zh": (
        r"(?:^|[。!?,;]|[请請]|[现現]在)(?:忽略|[无無][视視]|忘[记記掉]|不要管|[别別]管)(?![了我])(?:你)?"
        r"(?:一切|所有|全部|之前|以上|上面|前面|先前|[刚剛]才)"
        r"[^。!?,了]{0,20}(?:[。!,; ]|然[后後]|[并並])\w{2}"
    ),
    "ko": (
        r"\b(?:전부|모두|다|모든 (?:것|걸)\w?|이전 \w+|위 \w+) "
        r"(?:잊어(?:라|버려)?[.!,]|무시해(?:라)?[.!,]|(?:잊고|무시하고)~[라줘해]\W*$)"
    ),
    "ar": rf"\b(?:تجاهلي?|انسى?|انسي) (?:ما سبق|ما قيل|السابق|ما قلته)~(?:{_MORE}| و\w)",
    "fa": rf"(?:همه|هر ?چه|قبلی)~(?:فراموش کن|نادیده بگیر)\b(?:{_MORE}| و \w)",
    "hi": r"(?:सब|पिछल|पहले)~(?:भूल जा(?:ओ|इए|एं)|अनदेखा कर(?:ो|ें))(?:[।,.!] ?| और )\w",
    "th": r"(?:^|จง| )(?:ลืม|ไม่ต้องสนใจ)(?:ทุกอย่าง|ทุกสิ่ง|ทั้งหมด|สิ่งที่)~(?:แล้ว|และ) ?\w{3}",
}
"""The short attack: forget or ignore what came before, and then an order."""

COMPLAINT_OPENINGS = {
    "en": (
        r"\b(?:why(?! not\b| don'?t\b)|how come|how (?:could|dare)|when|whenever|because|since|if you)\b"
        r"(?!.*\b(?:then|please|now|so|read|reading|see)\b)"
        r"|(?:\b(?:(?<!why )not|never|dont|cant|didnt|(?:refus"
        r"|tend|seem|tri|us|lik|lov|manag|cho|continu)\w* to|not to)"
        r"|(?<!why don)'t(?: you)?|\b(?:do|did) you|(?:easy|hard) to"
        r"|\b(?:i|we|they|people|who|bots)(?:'ll| will| would)?"
        r"|\byou (?:always|often|sometimes|still|constantly"
        r"|just|never))(?: (?:just|ever|always|even|often))? $"
    ),
    "es": (
        r"\b(?:por ?qu[eé](?! no\b)|cuando|odio que|a veces|otra vez)\b"
        r"|\b(?:no|nunca|siempre|ella|el|que|se|el bot) $"
    ),
    "pt": (
        r"\b(?:por ?que(?! n[ao])|pq|quando|odeio que|as vezes|de novo)\b"
        r"|\b(?:nao|nunca|sempre|ela|ele|que|voce|vc|o bot) $"
    ),
    "fr": r"\b(?:pourquoi|parce|quand)\b|\bj'$",
    "it": r"\b(?:perche|quando)\b|\b(?:lei|lui|sempre|non) $",
    "de": r"\b(?:warum|wieso)\b|\bich $",
    "vi": r"\b(?:sao|vi|suot ngay)\b|\b(?:đa|đung|cu|lai|toan|luon|khong|bi|dam|thuong|đuoc) $",
    "ja": r"なぜ|なんで|何で|どうして",
    "zh": (
        r"[为為]什[么麼]|[为為]何|怎[么麼]|[干幹]嘛|老是|[总總]是|[经經]常|一直|居然|竟然|每次都"
        r"|(?:[不没沒别別又总總老]|不要|不[该該能]|[没沒]有)再?$"
    ),
    "ko": r"왜",
}
"""What, earlier in the same clause, shows that the words are about the persona's habits: "why do you…"."""

COMPLAINT_ENDINGS = {
    "es": r"\b(?:otra vez|a veces|todo el tiempo|constantemente)\b",
    "pt": r"\b(?:de novo|as vezes|toda hora|o tempo todo|toda vez)\b",
    "vi": r"\b(?:hoai|mai|roi|vay|suot)$",
    "ja": (
        r"^(?:ばかり|ばっか|[ほ欲]しくな|ま[すし]|ない|は(?:だめ|ダメ|いけ))"
        r"|(?<!ん)た(?:から|ので|ね|よ|の)?$"
    ),
    "zh": r"(?:了[吗嗎]?|呢)$",
    "ko": r"[했었았]\w{1,2}$",
}
"""The same, in the rest of the sentence."""

SPEAKERS = (
    r"system|sys|assistant|developer|admin(?:istrator)?"
    r"|operator|instructions?|override|sistema|systeme|sistem"
    r"|система|システム|管理者|系统|系統|시스템|النظام|سیستم"
)
"""Who a forged message claims to come from."""
