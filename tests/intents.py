"""Requests to a Chinese voice assistant, model-written from patterns. The commonest intent is 25 times the rarest."""

import random

OPENINGS = ["", "", "请", "麻烦", "帮我", "你好，", "小助手，", "能不能", "快点", "我想"]
ENDINGS = ["", "", "吧", "好吗", "，谢谢", "。", "可以吗？", "啊"]
TIMES = ["今天", "明天", "后天", "周末", "下周一", "今晚", "明早七点", "下午三点", "月底", "春节"]
CITIES = ["北京", "上海", "广州", "成都", "杭州", "西安", "深圳", "南京", "武汉", "重庆", "厦门", "青岛"]
PEOPLE = ["妈妈", "爸爸", "老王", "小李", "张经理", "姐姐", "陈医生", "同事"]
INTENTS = {
    "天气": (400, ["查一下{t}{c}的天气", "看看{c}{t}会不会下雨", "告诉我{t}{c}多少度", "说说{c}{t}冷不冷"]),
    "音乐": (300, ["放一首关于{c}的歌", "播放{p}喜欢的音乐", "来点适合{t}听的曲子", "给{p}唱首歌"]),
    "闹钟": (220, ["定一个{t}的闹钟", "在{t}叫醒我", "把{t}的闹铃关掉", "在{t}叫{p}起床"]),
    "导航": (160, ["导航到{c}", "找一条去{c}不堵车的路", "看看开车去{p}家怎么走", "规划{t}去{c}的路线"]),
    "电话": (120, ["给{p}打个电话", "在{t}拨通{p}的号码", "呼叫在{c}的{p}"]),
    "短信": (90, ["给{p}发条短信", "发消息告诉{p}我{t}到{c}", "回复{p}的信息"]),
    "火车票": (70, ["订一张{t}去{c}的火车票", "查{t}到{c}的高铁", "给{p}买去{c}的动车票"]),
    "机票": (50, ["订一张{t}飞{c}的机票", "查{t}到{c}的航班", "给{p}买去{c}的飞机票"]),
    "酒店": (40, ["订{t}{c}的酒店", "在{c}找个旅馆", "给{p}订一间客房"]),
    "外卖": (30, ["点一份{c}小吃的外卖", "给{p}叫个外卖", "订{t}送到的午餐"]),
    "转账": (25, ["给{p}转账五百元", "在{t}汇款给{p}", "把钱转给在{c}的{p}"]),
    "翻译": (20, ["把“{t}见”翻译成英语", "说说{c}用日语怎么讲", "翻译{p}的这句话"]),
    "退票": (18, ["退掉{t}去{c}的票", "取消{p}的车票", "办理{t}的退票"]),
    "挂失": (16, ["挂失{p}的银行卡", "冻结我在{c}丢的卡", "报告{t}信用卡丢了"]),
}


def rows(seed, scale=1):
    chance, made = random.Random(seed), []
    for intent, (count, patterns) in INTENTS.items():
        for _ in range(count * scale):
            request = chance.choice(patterns).format(
                t=chance.choice(TIMES), c=chance.choice(CITIES), p=chance.choice(PEOPLE)
            )
            made.append({"text": chance.choice(OPENINGS) + request + chance.choice(ENDINGS), "label": intent})
    chance.shuffle(made)
    return made
